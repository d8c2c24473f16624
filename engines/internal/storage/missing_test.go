package storage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

func TestAFileIsLostOnceTwoReadsMissIt(t *testing.T) {
	confirm := func(missedLater ...string) error {
		return storage.ConfirmMissing(&storage.MissingError{Path: "a"}, func() error {
			if len(missedLater) == 0 {
				return nil
			}
			path := missedLater[0]
			missedLater = missedLater[1:]
			return &storage.MissingError{Path: path}
		})
	}
	assert.Equal(t, engines.Missing("a"), confirm("a"))
	assert.Equal(t, engines.Missing("b"), confirm("b", "c", "b"))
	assert.Equal(t, &storage.MissingError{Path: "a"}, confirm())
	assert.Equal(t, &storage.MissingError{Path: "a"}, confirm("b"))
}
