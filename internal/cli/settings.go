package cli

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

func (a *app) addSettingsFlags(flags *pflag.FlagSet) {
	s := &a.settings
	s.HeartbeatTimeout = workflows.DefaultHeartbeatTimeout
	flags.BoolVar(&s.JSON, "json", false, "print the result, and any logs, as JSON")
	flags.BoolVar(&a.err.progressAsJSON, "json-progress", false, "print each change in a run's progress to stderr, as a line of JSON")
	flags.StringVar(&s.Config, "config", "", "`file` with the connections (default $ONEROW_CONFIG, else ./onerow.yaml)")
	flags.StringVar(&s.URL, "url", "", "`URL` of a PostgreSQL database, or a folder of tables, to use instead of a config")
	flags.BoolVar(&s.AllowS3Writes, "allow-s3-writes", false, "with tables named by an S3 URL: every other writer uses conditional writes")
	flags.StringVar(&s.TaskQueue, "task-queue", cmp.Or(os.Getenv("ONEROW_TASK_QUEUE"), workflows.TaskQueue), "`name` of the cluster's task queue")
	flags.Var((*sizeFlag)(&s.MemoryLimit), "memory-limit", "memory to use before spilling to disk, such as 2GB (default half of it)")
	flags.Var((*sizeFlag)(&s.IndexLimit), "index-limit", "disk space for the indexes that make repeated runs fast (default 10GiB)")
	flags.Var(&durationFlag{&s.HeartbeatTimeout, 500 * time.Millisecond}, "heartbeat-timeout", "silence after which a step is taken for dead")
	flags.StringVar(&s.LogLevel, "log-level", "", "`level` of logs: debug, info, warn, error or off (default off; worker: info)")
}

// refuseEmpty rejects empty string flags, which usually come from an unset shell variable. Ignoring one could
// widen a run to the whole table, or point it at another database.
func refuseEmpty(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && strings.TrimSpace(flag.Value.String()) == "" {
			err = errors.New("--" + flag.Name + " is empty. Give it a value, or leave it out.")
		}
	})
	return err
}

type sizeFlag int64

func (s *sizeFlag) Type() string { return "size" }

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.Bytes(uint64(*s))
}

// Set requires a unit on a small number, which is far more likely to mean megabytes than bytes.
func (s *sizeFlag) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > 1<<60 || size < 1<<20 && !strings.ContainsFunc(text, unicode.IsLetter) {
		return errors.New("write a number and a unit, such as 512MB or 2GB")
	}
	*s = sizeFlag(size)
	return nil
}

type durationFlag struct {
	value   *time.Duration
	minimum time.Duration
}

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string { return d.value.String() }

func (d *durationFlag) Set(text string) (err error) {
	if *d.value, err = engines.ParseDuration(text); err == nil && *d.value < d.minimum {
		err = errors.New("it must be at least " + d.minimum.String())
	}
	return err
}
