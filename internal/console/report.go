package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// reportName matches the reports that the console asks for. Only the page that asked knows the random part.
var reportName = regexp.MustCompile(`^console-[A-Z2-7]{26}\.csv$`)

func (c *Console) startReport(ctx context.Context, action engines.Action) (*client.Run[workflows.ScanResult], error) {
	action.Report = "console-" + rand.Text() + ".csv"
	return c.client.StartScan(ctx, workflows.ScanRequest{Action: action})
}

// downloadReport sends a report that startReport asked for, if the worker wrote it where this process can read it. The file
// is then removed, since it holds rows.
func (c *Console) downloadReport(w http.ResponseWriter, r *http.Request) {
	report, err := decode[engines.Report](r)
	var file *os.File
	if err == nil && reportName.MatchString(filepath.Base(report.Path)) {
		file, _ = os.Open(report.Path)
	}
	if file == nil {
		reply(func(*http.Request) (nothing, error) {
			return nothing{}, cmp.Or(err, engines.Invalid.Errorf("The worker wrote the report to %s, which the console cannot read. Fetch it from there.", report.Path))
		})(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/csv")
	_, _ = io.Copy(w, file) // It fails once the page has gone, which can ask for another.
	_ = file.Close()
	_ = os.Remove(report.Path)
}
