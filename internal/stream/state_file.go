package stream

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/onerow/onerow/engines"
)

// A state folder holds one file: a line that names the format, the settings' fingerprint, the
// clock, the entries, and a checksum of all that.
const (
	savedName   = "state"
	savedHeader = "onerow saved stream state, format %d\n"
	savedFormat = 1
	// savedStart is the size of the fingerprint and the clock.
	savedStart = 8 + 8*(1+ClockWords)
)

var errDamagedState = errors.New("it is cut short or damaged")

// withSavedState loads the state, runs work, and saves the state only if work succeeds. After a
// failure the state is unchanged, so running the same command again emits all of its events again. No
// event is then lost if the output is overwritten or was still buffered in a pipe.
func withSavedState(ctx context.Context, d *Deduper, outputs Outputs, work func() error) error {
	dir := d.job.Action.State
	lock := flock.New(filepath.Join(dir, "lock"))
	defer lock.Close()
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		_, err = lock.TryLock()
	}
	if err != nil {
		return engines.Invalid.Errorf("The state cannot be kept in %s: %w. Name a folder that you can write to.", dir, err)
	} else if !lock.Locked() {
		return engines.Refused.Errorf("Another command is using the state in %s. Nothing was changed. Run this one when that has ended.", dir)
	}
	path := filepath.Join(dir, savedName)
	if err := d.load(path); engines.KindOf(err) != "" {
		return err
	} else if err != nil {
		return engines.Failed.Errorf("The state in %s cannot be read: %w. Nothing was changed.\n"+
			"Restore the file, or remove it to start with no keys.", path, err)
	}
	if err = work(); err == nil {
		err = cmp.Or(syncSink(outputs.Passed), syncSink(outputs.Dead))
	}
	if err == nil {
		err = d.save(ctx, path)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("Interrupted.")
	}
	if err != nil {
		return fmt.Errorf("%w\nThe state in %s is as it was, so the same input gives the same events again.", err, dir)
	}
	return nil
}

// syncSink is for sinks that return before what they wrote is durable.
func syncSink(sink Sink) error {
	if buffered, ok := sink.(interface{ Sync() error }); ok {
		return buffered.Sync()
	}
	return nil
}

func (d *Deduper) load(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	size, err := verifyChecksum(file)
	if err != nil {
		return err
	}
	in := bufio.NewReader(io.NewSectionReader(file, 0, size))
	var format int
	start := make([]byte, savedStart)
	if _, err := fmt.Fscanf(in, savedHeader, &format); err != nil {
		return errDamagedState
	} else if format > savedFormat {
		return engines.Refused.Errorf("The state in %s was written by a newer onerow. Upgrade this one.", path)
	}
	if _, err := io.ReadFull(in, start); err != nil {
		return err
	}
	if binary.LittleEndian.Uint64(start) != d.job.Fingerprint() {
		return engines.Refused.Errorf("The state in %s was made with another key, time field or window, or with or without a TTL. "+
			"Nothing was changed.\nUse the settings that it had, or another folder.", path)
	}
	d.RestoreClock(start[8:], ClockWords)
	return d.loadEntries(in)
}

// verifyChecksum returns the size of what the checksum covers.
func verifyChecksum(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	size, sum := info.Size()-crc32.Size, crc32.NewIEEE()
	if _, err := io.CopyN(sum, file, size); err != nil {
		return 0, err
	}
	stored, err := io.ReadAll(file)
	if err == nil && (size < 0 || !slices.Equal(stored, sum.Sum(nil))) {
		err = errDamagedState
	}
	return size, err
}

func (d *Deduper) loadEntries(in io.Reader) error {
	page := make([]byte, 4096*EntrySize)
	for {
		n, readErr := io.ReadFull(in, page)
		if n%EntrySize != 0 {
			return errDamagedState
		}
		if err := d.Restore(DecodeEntries(page[:n])); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// save replaces the file atomically. A crash just afterwards may bring the old file back, which loses
// no event.
func (d *Deduper) save(ctx context.Context, path string) error {
	next := path + ".next"
	defer os.Remove(next)
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = cmp.Or(d.writeTo(file), file.Sync(), file.Close())
	}
	// A signal may also have ended the program that feeds this one, or the one that takes its output.
	if err = cmp.Or(err, ctx.Err()); err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		return fmt.Errorf("The state could not be saved: %w", err)
	}
	return nil
}

func (d *Deduper) writeTo(file io.Writer) error {
	sum := crc32.NewIEEE()
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 256<<10)
	start := binary.LittleEndian.AppendUint64(fmt.Appendf(nil, savedHeader, savedFormat), d.job.Fingerprint())
	_, _ = out.Write(d.AppendClock(start)) // Flush returns the first error.
	err := d.state.each(d.Watermark(), func(entry Entry) { _, _ = out.Write(entry.AppendTo(out.AvailableBuffer())) })
	if err = cmp.Or(err, out.Flush()); err != nil {
		return err
	}
	_, err = file.Write(sum.Sum(nil))
	return err
}
