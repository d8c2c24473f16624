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

// restTransport retries the catalog requests that are safe to retry.
type restTransport struct{ *http.Transport }

func newRESTTransport(connection string, settings storage.Settings) (result restTransport, err error) {
	result.Transport = network.NewTransport()
	if result.TLSClientConfig, err = restTLS(settings); err != nil {
		err = engines.Invalid.Errorf("Connection %q has a file under catalog.ssl that cannot be used: %w.", connection, err)
	}
	return result, err
}

type responseKey struct{}

// captureResponse returns a context that makes restTransport save the response body, because iceberg-go does not
// expose the settings in it.
func captureResponse(ctx context.Context, reply *gjson.Result) context.Context {
	return context.WithValue(ctx, responseKey{}, reply)
}

func (t restTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	// A form POST is an OAuth token request, which is safe to retry.
	isIdempotent := request.Method == http.MethodGet || request.Header.Get("Content-Type") == "application/x-www-form-urlencoded"
	for try := 1; ; try++ {
		response, err := t.send(request)
		if try >= maxAttempts(isIdempotent, response, err) {
			if err == nil && isIdempotent && request.Method != http.MethodGet && network.IsRetryableStatus(response.StatusCode) {
				err = errors.New(response.Status) // iceberg-go would report this status as a wrong credential.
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
		if err := network.WaitBeforeRetry(ctx, try, time.Duration(seconds)*time.Second); err != nil {
			return nil, err
		}
		request = request.Clone(ctx)
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// maxAttempts returns how often a request may be sent. A commit is retried only if the catalog cannot have applied
// it.
func maxAttempts(isIdempotent bool, response *http.Response, err error) int {
	switch {
	case err != nil && (isIdempotent || network.NeverSent(err)):
		return network.MaxAttemptsFor(err)
	case err != nil:
		return 1
	case isIdempotent && response.StatusCode == http.StatusInternalServerError:
		return network.FewAttempts // Some catalogs return 500 for anything that they do not implement.
	case isIdempotent && network.IsRetryableStatus(response.StatusCode), response.StatusCode == http.StatusTooManyRequests:
		return network.MaxAttempts
	}
	return 1
}

// send reads the whole response body, so that a truncated response counts as a failed attempt.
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
	if kept, wanted := request.Context().Value(responseKey{}).(*gjson.Result); wanted {
		*kept = gjson.ParseBytes(body)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
