package console

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/onerow/onerow/engines"
)

// A page gets a version with each saved action and schedule, and sends it back with each change.
// The change is refused if the version has moved on, so nobody overwrites or runs what they have not seen.

// changed is the error kind for a request that is based on an outdated version.
const changed engines.ErrorKind = "Changed"

// seenVersion is the part of a request that says which version the user was looking at.
type seenVersion struct {
	Version string `json:"version"`
}

func (s seenVersion) check(what, version string) error {
	if s.Version != version {
		return changed.Errorf("This %s was changed elsewhere after the page showed it. Nothing was done. Look at it again.", what)
	}
	return nil
}

// versionOf is a digest and not a counter, since a text editor or another program would raise no counter.
func versionOf[T any](value T) string {
	encoded, _ := json.Marshal(value) // It was read from JSON.
	return fmt.Sprintf("%.16x", sha256.Sum256(encoded))
}

// changeTimeout keeps a table that does not answer from blocking every other change.
const changeTimeout = 2 * time.Minute

// locked keeps other changes out between a handler's check of a version and its write.
func locked[In, Out any](c *Console, handle func(*http.Request, In) (Out, error)) func(*http.Request, In) (Out, error) {
	return func(r *http.Request, input In) (result Out, err error) {
		unlock, err := c.saved.Lock(r.Context())
		if err != nil {
			return result, err
		}
		defer unlock()
		// A page that closes must not leave the schedule changed and the action as it was.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), changeTimeout)
		defer cancel()
		return handle(r.WithContext(ctx), input)
	}
}
