// Package arrowrows holds the Python that the lakehouse engines' test stores share.
package arrowrows

import _ "embed"

// Source turns the conformance suite's rows into Arrow's and back. A store's own script runs after it.
//
//go:embed rows.py
var Source string

// Statistics measures Parquet files, for a store's check of what onerow recorded about them.
//
//go:embed measure.py
var Statistics string
