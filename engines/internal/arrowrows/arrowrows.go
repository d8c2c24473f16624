// Package arrowrows holds the Python that the lakehouse engines' test stores share.
package arrowrows

import _ "embed"

// Source converts between the conformance suite's rows and Arrow tables. A store's own script is appended to it.
//
//go:embed rows.py
var Source string

// Statistics computes the true statistics of Parquet files, so that a store can check the ones that onerow recorded.
//
//go:embed measure.py
var Statistics string
