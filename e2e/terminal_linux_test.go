package e2e

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/onerow/onerow/internal/faults"
)

// runOnTerminal gives the process a terminal for stdin and stderr, and returns its keyboard.
func (s *site) runOnTerminal(onFault hook, args ...string) (*process, io.Writer) {
	s.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(s.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(s.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(s.t, err)
	defer terminal.Close()

	p := newProcess(s.t, s.dir, s.env, onFault, args...)
	p.command.Stdin, p.command.Stderr = terminal, terminal
	go func() { _, _ = io.Copy(&p.stderr, keyboard) }()
	return p.start(), keyboard
}

func TestTerminalIsAskedBeforeMostRowsGo(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	answer := func(table table, reply string) *process {
		p, keyboard := s.runOnTerminal(nil, "dedup", table.String(), "--keys", "status")
		p.says("More than half of the rows go (4 of 7)").says("[y/N]")
		_, err := io.WriteString(keyboard, reply)
		require.NoError(t, err)
		return p
	}
	table := s.orders()
	answer(table, "\n").exits(3)
	table.requireRows(orders)
	answer(table, "Y\n").exits(0)
	assert.Len(t, table.rows(), 3)

	table = s.orders()
	unasked, _ := s.runOnTerminal(nil, "dedup", table.String(), "--keys", "status", "--yes")
	unasked.exits(0)
	assert.Len(t, table.rows(), 3)
}

func TestOnlyATerminalGetsAProgressBar(t *testing.T) {
	t.Parallel()
	s := newSite(t, postgresKind.open(t))
	table, ranked := s.orders(), gateAt(faults.Ranked)
	p, _ := s.runOnTerminal(ranked.hook, table.dedup()...)
	p.says("Removing")
	ranked.open()
	table.requireDeduplicated(resultOf(p))
	assert.Empty(t, s.run(table.dedup()...).exits(0).stderr.String())
}
