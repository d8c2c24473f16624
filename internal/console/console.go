// Package console is onerow's web console: the pages in web/, and the JSON that they ask for.
// It reaches data only through package client.
package console

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"path"
	"time"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/savedactions"
)

//go:embed web
var embedded embed.FS

// Options are a console's settings.
type Options struct {
	// Token is what every request must show.
	Token string
	// Host is the name or address that the console listens on. Loopback's are always accepted.
	Host string
	// Embedded means that there is no cluster, so schedules fire only while the console runs.
	Embedded bool
	Setup    Setup
}

// Console serves the pages and their API.
type Console struct {
	client  *client.Client
	saved   *savedactions.Store
	options Options

	// described caches table definitions, so that validating an action does not read its table at every
	// keystroke.
	described cache[engines.Description]
	// readOnly caches each connection's read_only setting. The workers are the ones that enforce it.
	readOnly cache[bool]
	// watched caches runs by id, so that polling a run does not search the history each time.
	watched cache[watchedRun]
	streams streamHistory
}

// New returns a console that does its work through the client.
func New(connected *client.Client, saved *savedactions.Store, options Options) *Console {
	return &Console{client: connected, saved: saved, options: options}
}

// Serve answers requests until ctx ends. Runs that it started go on.
func (c *Console) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           c.Handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	go c.recordStreams(ctx)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	// Requests have ended with ctx. This is the time that they get to cancel their scans.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := server.Shutdown(closing); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// Handler is the whole console, behind its guard.
func (c *Console) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", pages())
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /api/setup": reply(c.getSetup),
		"POST /api/demo": replyTo(locked(c, c.makeDemo)),

		"GET /api/tables":           c.listTables,
		"GET /api/table":            reply(c.describeTable),
		"GET /api/table/schedules":  reply(c.schedulesOfTable),
		"POST /api/health":          replyTo(c.health),
		"POST /api/check":           reply(c.checkAction),
		"POST /api/scan":            preview(c.client.StartScan),
		"POST /api/profile":         preview(c.startProfile),
		"POST /api/report":          preview(c.startReport),
		"POST /api/report/download": c.downloadReport,
		"GET /api/duplicates":       reply(c.lastCounts),
		"POST /api/vacuum/preview":  preview(c.startVacuumPreview),

		"POST /api/deduplicate":      replyTo(c.deduplicate),
		"POST /api/optimize":         replyTo(c.optimize),
		"POST /api/vacuum":           replyTo(c.vacuum),
		"POST /api/undo":             replyTo(starter(c, c.client.StartUndo)),
		"GET /api/runs":              reply(c.listRuns),
		"GET /api/runs/{id}":         reply(c.reportRun),
		"POST /api/runs/{id}/answer": replyTo(c.answerRun),
		"POST /api/runs/{id}/cancel": reply(runHandler(c.client.Cancel)),
		"POST /api/runs/{id}/resume": reply(runHandler(c.client.Resume)),

		"GET /api/actions":           reply(c.listActions),
		"POST /api/actions":          replyTo(c.addAction),
		"GET /api/actions/{id}":      reply(c.getAction),
		"PUT /api/actions/{id}":      replyTo(locked(c, c.updateAction)),
		"GET /api/actions/{id}/runs": reply(c.unfinishedOfAction),
		"DELETE /api/actions/{id}":   replyTo(locked(c, c.deleteAction)),

		"POST /api/next-times":               replyTo(c.nextTimes),
		"GET /api/schedules":                 reply(c.listSchedules),
		"POST /api/schedules/{name}/pause":   byName(c.client.PauseSchedule),
		"POST /api/schedules/{name}/resume":  replyTo(locked(c, c.resumeSchedule)),
		"POST /api/schedules/{name}/trigger": replyTo(locked(c, c.triggerSchedule)),
		"GET /api/schedules/{name}/runs":     reply(c.unfinishedOfSchedule),
		"DELETE /api/schedules/{name}":       replyTo(locked(c, c.deleteSchedule)),

		"GET /api/follows":         reply(c.listFollows),
		"POST /api/follows/resume": replyTo(c.resumeFollow),
		"POST /api/follows/stop":   replyTo(c.stopFollow),

		"POST /api/streams":             replyTo(c.startStream),
		"GET /api/streams":              reply(c.listStreams),
		"POST /api/streams/{name}/stop": byName(c.client.StopStream),
	} {
		mux.Handle(pattern, handler)
	}
	return guard(c.options, mux)
}

// pageTypes overrides the system's MIME types, because Windows may report a script as plain text.
var pageTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

func pages() http.Handler {
	web, _ := fs.Sub(embedded, "web") // It fails only for a malformed name.
	files := http.FileServerFS(web)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind := pageTypes[path.Ext(r.URL.Path)]; kind != "" {
			w.Header().Set("Content-Type", kind)
		} else if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		files.ServeHTTP(w, r)
	})
}
