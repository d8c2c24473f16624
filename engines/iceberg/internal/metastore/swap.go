package metastore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

var (
	// ErrChanged means that the parameter no longer had the expected value.
	ErrChanged = errors.New("the table has changed")
	// ErrNotSent wraps a failure that came before the change was sent. After any other, the change may have been made.
	ErrNotSent = errors.New("the change was not sent")
)

const (
	// agentPrefix marks onerow's locks.
	agentPrefix = "onerow-"
	maxLockWait = 3 * time.Minute
	// abandonedAfter is longer than the calls that are made between two heartbeats of a lock.
	abandonedAfter = 3 * callTimeout
)

// Swap is a change to a table that is made only while one of its parameters has an expected value.
type Swap struct {
	Database, Table string
	Key, Expected   string
	Change          func(Table)
	// SkipLock is for a table whose writers all rely on the server's comparison.
	SkipLock bool
}

// Swap compares under the exclusive lock that other Iceberg writers take. It also asks the server to compare, which
// Hive 2.3.10 and 4 do, for the writers that take no lock.
func (c *Client) Swap(ctx context.Context, swap Swap) error {
	s, err := c.connect(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	defer s.Close()
	agent := agentPrefix + rand.Text()
	if !swap.SkipLock {
		defer c.release(context.WithoutCancel(ctx), swap, agent)
	}
	table, err := s.prepare(ctx, swap, c.user, agent)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	_, err = s.call(ctx, "alter_table_with_environment_context", text(swap.Database), text(swap.Table), structOf(table.fields),
		structOf(record{1: textMap(map[string]string{"DO_NOT_UPDATE_STATS": "true", "expected_parameter_key": swap.Key, "expected_parameter_value": swap.Expected})}))
	// Even if the server says that the value differs, the outcome is open: it repeats a call after some failures of its
	// database, and may then have found this very change.
	return err
}

// prepare takes the lock, and returns the changed table.
func (s *session) prepare(ctx context.Context, swap Swap, user, agent string) (table Table, err error) {
	var lock value
	if !swap.SkipLock {
		if lock, err = s.lock(ctx, swap, user, agent); err != nil {
			return table, err
		}
	}
	if table, err = s.getTable(ctx, swap.Database, swap.Table); err != nil {
		return table, err
	} else if table.Parameters()[swap.Key] != swap.Expected {
		return table, ErrChanged
	}
	if swap.Change(table); !swap.SkipLock {
		_, err = s.call(ctx, "heartbeat", structOf(record{1: lock})) // It fails if the lock has been lost.
	}
	return table, err
}

// lock returns the id of the lock, once that has been acquired.
func (s *session) lock(ctx context.Context, swap Swap, user, agent string) (value, error) {
	const exclusive, onTable, acquired, waiting = 3, 2, 1, 2
	host, _ := os.Hostname() // It is only shown to people.
	component := structOf(record{1: int32Of(exclusive), 2: int32Of(onTable), 3: text(swap.Database), 4: text(swap.Table)})
	reply, err := s.call(ctx, "lock", structOf(record{1: listOf(thrift.STRUCT, component), 3: text(user), 4: text(host), 5: text(agent)}))
	id, began := reply.fields[1], time.Now()
	for pause := 10 * time.Millisecond; err == nil && reply.fields[2].number == waiting && time.Since(began) < maxLockWait; pause = min(2*pause, time.Second) {
		time.Sleep(pause)
		if err = s.releaseAbandoned(ctx, swap); err == nil {
			reply, err = s.call(ctx, "check_lock", structOf(record{1: id}))
		}
	}
	if err == nil && reply.fields[2].number != acquired {
		err = errors.New("another writer holds the table's lock. SHOW LOCKS in Hive names it")
	}
	return id, err
}

// The fields of a ShowLocksResponseElement.
const lockID, lockHeartbeat, lockAgent = 1, 8, 13

func (s *session) locks(ctx context.Context, swap Swap) ([]value, error) {
	reply, err := s.call(ctx, "show_locks", structOf(record{1: text(swap.Database), 2: text(swap.Table)}))
	return reply.fields[1].items, err
}

func (s *session) unlock(ctx context.Context, lock value) {
	_, _ = s.call(ctx, "unlock", structOf(record{1: int64Of(lock.fields[lockID].number)})) // Another may have released it.
}

// releaseAbandoned releases the locks of onerow's processes that have died, since many metastores never time one out. It
// tells the time by the newest heartbeat, which is that of the caller's own waiting lock.
func (s *session) releaseAbandoned(ctx context.Context, swap Swap) error {
	locks, err := s.locks(ctx, swap)
	var now int64
	for _, lock := range locks {
		now = max(now, lock.fields[lockHeartbeat].number)
	}
	for _, lock := range locks {
		if strings.HasPrefix(lock.fields[lockAgent].text, agentPrefix) && now-lock.fields[lockHeartbeat].number > abandonedAfter.Milliseconds() {
			s.unlock(ctx, lock)
		}
	}
	return err
}

// release finds the lock by its agent on a new connection, since the first may have broken before the id arrived. If this
// fails, the lock is abandoned.
func (c *Client) release(ctx context.Context, swap Swap, agent string) {
	s, err := c.connect(ctx)
	if err != nil {
		return
	}
	defer s.Close()
	locks, _ := s.locks(ctx, swap)
	for _, lock := range locks {
		if lock.fields[lockAgent].text == agent {
			s.unlock(ctx, lock)
		}
	}
}
