package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/log/tag"
	"google.golang.org/grpc"

	"github.com/onerow/onerow/engines"
)

const (
	// A disk can be full for a moment, until a step that spilled has failed and removed its files.
	faultConfirmedAfter = 2 * time.Second
	// faultForgottenAfter lets a server that keeps running recover, once space has been freed.
	faultForgottenAfter = 5 * time.Second
)

// explainHistoryError returns the user's error for a fault of the history file that no retry will
// fix, and nil for any other error. Temporal keeps only the text of SQLite's errors.
func explainHistoryError(path string, err error) error {
	says := func(phrase string) bool { return strings.Contains(err.Error(), phrase) }
	switch {
	case says("database disk image is malformed"), says("malformed database schema"), says("file is not a database"):
		return engines.Failed.Codef(engines.CodeDamagedFile, "The history in %s is damaged. Restore it from a backup, or move its folder "+
			"away to start a new one. That changes no table, but schedules must be made again, and an undo then needs --table.", path)
	// SQLite reports a failure to grow its shared memory file as an I/O error.
	case says("database or disk is full"), says("disk I/O error") && isFull(filepath.Dir(path)), engines.CodeOf(engines.Classify(err)) == engines.CodeDiskFull:
		return engines.Failed.Codef(engines.CodeDiskFull, "The disk that holds %s is full. Free some space, or set ONEROW_HOME to a folder on another disk.", path)
	}
	return nil
}

func isFull(dir string) bool {
	probe, err := os.CreateTemp(dir, "probe-")
	if err == nil {
		_, err = probe.Write(make([]byte, 64<<10))
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	return engines.CodeOf(engines.Classify(err)) == engines.CodeDiskFull
}

// faultWatch is the server's logger, and detects database faults. The server retries database errors forever
// and does not report them to callers, so the log is the only place where the cause shows.
type faultWatch struct {
	log.Logger

	path string

	mutex sync.Mutex
	// healthy ends, with the fault as its cause, once that is confirmed.
	healthy     context.Context
	confirm     context.CancelCauseFunc
	first, last time.Time
}

func newFaultWatch(path string) *faultWatch {
	return &faultWatch{Logger: log.NewNoopLogger(), path: path}
}

type fatal string

// Fatal panics, because the server relies on it not returning.
func (w *faultWatch) Fatal(message string, tags ...tag.Tag) {
	w.Error(message, tags...)
	if cause := errorIn(tags); cause != nil {
		message += ": " + cause.Error()
	}
	panic(fatal(message))
}

func (w *faultWatch) Error(_ string, tags ...tag.Tag) {
	cause := errorIn(tags)
	if cause == nil {
		return
	}
	fault := explainHistoryError(w.path, cause)
	if fault == nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.forgetOldFault()
	w.last = time.Now()
	if w.first.IsZero() {
		w.first = w.last
	}
	if engines.CodeOf(fault) == engines.CodeDamagedFile || w.last.Sub(w.first) >= faultConfirmedAfter {
		w.confirm(fault)
	}
}

func errorIn(tags []tag.Tag) error {
	for _, each := range tags {
		if each.Key() == "error" {
			return fmt.Errorf("%v", each.Value())
		}
	}
	return nil
}

func (w *faultWatch) forgetOldFault() {
	if time.Since(w.last) < faultForgottenAfter {
		return
	}
	w.first = time.Time{}
	if w.healthy == nil || w.healthy.Err() != nil {
		w.healthy, w.confirm = context.WithCancelCause(context.Background())
	}
}

// whileHealthy returns a context that ends when a fault is confirmed, and has it as its cause.
func (w *faultWatch) whileHealthy() context.Context {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.forgetOldFault()
	return w.healthy
}

// intercept ends calls with the fault, in a form that clients do not retry. It reaches the
// commands of other processes too.
func (w *faultWatch) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	healthy := w.whileHealthy()
	if err = healthy.Err(); err == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(healthy, cancel)()
		reply, err = handle(ctx, request)
	}
	if err != nil && healthy.Err() != nil {
		return nil, serviceerror.NewFailedPrecondition(context.Cause(healthy).Error())
	}
	return reply, err
}
