package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

var privateKiB = regexp.MustCompile(`RssAnon:\s*(\d+)`)

// watchServerMemory samples the private memory of all server processes that work for onerow.
// stop returns the greatest sum, in MiB. It is zero on a system without /proc.
func watchServerMemory(ctx context.Context, config *pgx.ConnConfig) (stop func() (int, error)) {
	var peakKiB int
	var watcher errgroup.Group
	stopped := make(chan struct{})
	watcher.Go(func() error {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		for {
			select {
			case <-stopped:
				return nil
			case <-time.After(100 * time.Millisecond):
			}
			var pids []int
			if err := conn.QueryRow(ctx, "SELECT ARRAY(SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'onerow%')").Scan(&pids); err != nil {
				return err
			}
			peakKiB = max(peakKiB, sumPrivateKiB(pids))
		}
	})
	return func() (int, error) {
		close(stopped)
		err := watcher.Wait()
		return peakKiB >> 10, err
	}
}

func sumPrivateKiB(pids []int) (sum int) {
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // The process may have ended.
		if match := privateKiB.FindSubmatch(status); match != nil {
			size, _ := strconv.Atoi(string(match[1])) // It is all digits.
			sum += size
		}
	}
	return sum
}
