package engines_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
)

func TestAnErrorKeepsItsCausesAndTheirCode(t *testing.T) {
	err := engines.Refused.Errorf("orders: %w", engines.Damaged("a.parquet", io.ErrUnexpectedEOF))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Equal(t, engines.Refused, engines.KindOf(err))
	require.Equal(t, engines.CodeDamagedFile, engines.CodeOf(err))
}

func TestOnlyWhatCanPassIsRetried(t *testing.T) {
	onFile := func(cause error) error {
		return fmt.Errorf("writing: %w", &fs.PathError{Op: "open", Path: "/lake/a", Err: cause})
	}
	for cause, code := range map[syscall.Errno]string{
		syscall.EACCES: engines.CodeAccessDenied, syscall.EPERM: engines.CodeAccessDenied, syscall.EROFS: engines.CodeAccessDenied,
		syscall.ENOSPC: engines.CodeDiskFull, syscall.EDQUOT: engines.CodeDiskFull, syscall.EISDIR: "",
	} {
		require.False(t, engines.IsRetryable(onFile(cause)), cause)
		require.Equal(t, code, engines.CodeOf(engines.Classify(onFile(cause))))
		require.ErrorContains(t, engines.Classify(onFile(cause)), "/lake/a")
	}
	require.False(t, engines.IsRetryable(&os.LinkError{Op: "link", Err: syscall.EPERM}))
	for _, err := range []error{
		onFile(syscall.EMFILE), onFile(syscall.ESTALE), onFile(syscall.ENOENT), context.DeadlineExceeded,
		&net.OpError{Op: "dial", Err: syscall.EPERM}, engines.Undecided.Errorf("it may still land"),
	} {
		require.True(t, engines.IsRetryable(err), err)
	}
}
