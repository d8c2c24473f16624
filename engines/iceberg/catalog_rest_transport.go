package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
	"github.com/onerow/onerow/engines/internal/storage"
)

var errNoReply = errors.New("no reply")

// restTransport repeats the requests to a catalog that are safe to repeat.
type restTransport struct{ *http.Transport }

func newRESTTransport(connection string, settings storage.Settings) (made restTransport, err error) {
	made.Transport = network.NewTransport()
	if made.TLSClientConfig, err = restTLS(settings); err != nil {
		err = engines.Invalid.Errorf("Connection %q has a file under catalog.ssl that cannot be used: %w.", connection, err)
	}
	return made, err
}

type replyKey struct{}

// keepingReply keeps the body of a request's reply, since iceberg-go hides the settings in it.
func keepingReply(ctx context.Context, reply *gjson.Result) context.Context {
	return context.WithValue(ctx, replyKey{}, reply)
}

func (t restTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	// A form asks for a token.
	isHarmless := request.Method == http.MethodGet || request.Header.Get("Content-Type") == "application/x-www-form-urlencoded"
	for try := 1; ; try++ {
		response, err := t.send(request)
		if try >= triesFor(isHarmless, response, err) {
			if err == nil && isHarmless && request.Method != http.MethodGet && network.MayPass(response.StatusCode) {
				err = errors.New(response.Status) // The library would call it a wrong credential.
			}
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errNoReply, err)
			}
			return response, nil
		}
		var seconds int
		if err == nil {
			seconds, _ = strconv.Atoi(response.Header.Get("Retry-After")) // Without it, the backoff applies.
			engines.NoteRetry(ctx, "the catalog answered with status "+strconv.Itoa(response.StatusCode))
		} else {
			engines.NoteRetry(ctx, "the catalog did not answer: "+network.WithoutURL(err).Error())
		}
		if err := network.Pause(ctx, try, time.Duration(seconds)*time.Second); err != nil {
			return nil, err
		}
		if request = request.Clone(ctx); request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// triesFor repeats a commit only if the catalog cannot have made it.
func triesFor(isHarmless bool, response *http.Response, err error) int {
	switch {
	case err != nil && (isHarmless || network.NeverSent(err)):
		return network.TriesAfter(err)
	case err != nil:
		return 1
	case isHarmless && response.StatusCode == http.StatusInternalServerError:
		return network.FewTries // Some catalogs answer so to all that they do not implement.
	case isHarmless && network.MayPass(response.StatusCode), response.StatusCode == http.StatusTooManyRequests:
		return network.MostTries
	}
	return 1
}

// send reads all of the reply, so that one which is cut short counts as a failed try.
func (t restTransport) send(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if kept, wanted := request.Context().Value(replyKey{}).(*gjson.Result); wanted {
		*kept = gjson.ParseBytes(body)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
