// Package logging writes the logs of a process, and those of Temporal's SDK, to one place.
package logging

import (
	"io"
	"strings"

	"go.temporal.io/sdk/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

// New returns a logger of the given level, which may also be "off".
func New(to io.Writer, level string, asJSON bool) (*zap.Logger, error) {
	if level == "off" {
		return zap.NewNop(), nil
	}
	threshold, err := zapcore.ParseLevel(level)
	if err != nil {
		return nil, engines.Invalid.Errorf("--log-level is %q, and must be one of: debug, info, warn, error, off.", level)
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if asJSON {
		encoder = zapcore.NewJSONEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), threshold)), nil
}

// ForTemporal lets Temporal's SDK, and so the workflows and activities, log to zap.
func ForTemporal(logger *zap.Logger) log.Logger { return temporalLogger{logger.Sugar()} }

type temporalLogger struct{ zap *zap.SugaredLogger }

func (l temporalLogger) Debug(message string, pairs ...any) { l.log(zap.DebugLevel, message, pairs) }
func (l temporalLogger) Info(message string, pairs ...any)  { l.log(zap.InfoLevel, message, pairs) }
func (l temporalLogger) Warn(message string, pairs ...any)  { l.log(zap.WarnLevel, message, pairs) }
func (l temporalLogger) Error(message string, pairs ...any) { l.log(zap.ErrorLevel, message, pairs) }

// log adds onerow's run id to entries about a run. It drops the result that the SDK logs for a step that
// finishes after its timeout, because a scan's result can contain rows.
func (l temporalLogger) log(level zapcore.Level, message string, pairs []any) {
	if !l.zap.Level().Enabled(level) {
		return
	}
	kept, texts := make([]any, 0, len(pairs)+2), map[any]string{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i] != "Result" {
			kept = append(kept, pairs[i], pairs[i+1])
			texts[pairs[i]], _ = pairs[i+1].(string)
		}
	}
	temporalRunID := texts["RunID"]
	if texts["WorkflowType"] == "RunStage" || texts["ActivityType"] == "RunPart" {
		temporalRunID, _, _ = strings.Cut(texts["WorkflowID"], "_") // A child is named after its parent's run.
	}
	if temporalRunID != "" && texts["run_id"] == "" {
		kept = append(kept, "run_id", activities.RunID(temporalRunID))
	}
	l.zap.Logw(level, message, kept...)
}
