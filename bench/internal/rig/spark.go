package rig

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/onerow/onerow/internal/testbed"
)

//go:embed spark.py
var sparkScript string

// PeerResult is what another program's script prints about one job.
type PeerResult struct {
	Seconds float64
	PeakMiB int `json:"peak_mib"`
	Rows    int64
	Bytes   int64
}

// Took is how long the job itself took.
func (p PeerResult) Took() time.Duration { return time.Duration(p.Seconds * float64(time.Second)) }

// Spark runs a job of spark.py on an Iceberg table of the files. batch is a Parquet file of updates, or "".
func (r *Rig) Spark(ctx context.Context, job, keys, batch string, files []string) (result PeerResult, _ error) {
	output, err := r.RunSpark(ctx, sparkScript, append([]string{job, keys, batch}, files...)...)
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	return result, err
}

// RunSpark runs a PySpark script, whose first argument is the folder of the table formats' jars.
func (r *Rig) RunSpark(ctx context.Context, script string, arguments ...string) ([]byte, error) {
	python, pythonErr := testbed.FindTool("spark", "python")
	java, javaErr := testbed.FindTool("trino", "java")
	if err := errors.Join(pythonErr, javaErr); err != nil {
		return nil, err
	}
	command := []string{"JAVA_HOME=" + filepath.Join(java, "..", ".."), "SPARK_LOCAL_IP=127.0.0.1", "AWS_EC2_METADATA_DISABLED=true",
		"PYSPARK_PYTHON=" + python, python, "-c", script, filepath.Join(python, "..", "..", "..", "spark-formats", "jars")}
	output, _, err := r.Run(ctx, "env", append(command, arguments...)...)
	return output, err
}
