package engines

import "context"

// Reporter is an engine that can list every row of every duplicated key in a file.
type Reporter interface {
	// WriteReport ranks the rows that the scan saw, or else the current ones, and replaces the file at path, which is
	// local or an object store's URL. It returns how many rows it lists.
	WriteReport(ctx context.Context, job Job, found ScanResult, path string, attempt Attempt) (int64, error)
}

// Report is a file that lists every row of every duplicated key.
type Report struct {
	// Path is where the worker wrote it.
	Path string `json:"path"`
	Rows int64  `json:"rows"`
}
