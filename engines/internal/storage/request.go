package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
)

// responseError is an error response from the store. It keeps only the status and the error code, because the
// rest of the response may quote a signature.
type responseError struct {
	status int
	code   string
}

func (r responseError) Error() string { return strings.TrimSpace(fmt.Sprint(r.status, " ", r.code)) }

// asResponseError returns the responseError in err's chain, or the zero value.
func asResponseError(err error) responseError {
	found, _ := errors.AsType[responseError](err)
	return found
}

// isMissing checks the code and not the status, because a proxy or a credentials service can also answer 404.
func (r responseError) isMissing() bool {
	return r.code == "NoSuchKey" || r.code == "BlobNotFound" || r.code == "PathNotFound"
}

func (r responseError) isAlreadyExists() bool {
	return r.status == http.StatusPreconditionFailed || r.code == "BlobAlreadyExists" || r.code == "PathAlreadyExists"
}

func (r responseError) isDenied() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden || r.code == "ExpiredToken" || r.code == "InvalidToken"
}

// isRetryable includes S3's errors for a slow sender, and for two concurrent conditional writes.
func (r responseError) isRetryable() bool {
	return network.IsRetryableStatus(r.status) || r.code == "RequestTimeout" || r.code == "ConditionalRequestConflict"
}

func (r responseError) isUnsupported() bool {
	return r.status == http.StatusMethodNotAllowed || r.status == http.StatusNotImplemented
}

// request calls send, with retries and credential renewal. The caller should pass its error to describeError.
func (b *bucket) request(ctx context.Context, send func(client) error) error {
	const maxRenewals = 2
	for try, denials := 1, 0; ; try++ {
		current, renewals, err := b.provider.current(ctx)
		if err != nil {
			return err
		}
		err = send(current)
		switch response := asResponseError(err); {
		case err == nil || engines.KindOf(err) != "":
			return err
		case response.isDenied() && b.provider.renew != nil && denials < maxRenewals:
			denials++
			err = b.provider.renewAfterDenial(ctx, renewals)
		case response.isRetryable() && try < network.MaxAttempts, response.status == 0 && try < network.MaxAttemptsFor(err):
			engines.NoteRetry(ctx, fmt.Sprintf("the store of %s: %v", b.url, network.WithoutURL(err)))
			err = network.WaitBeforeRetry(ctx, try, 0)
		default:
			return err
		}
		if err != nil {
			return err
		}
	}
}

// deniedError is an engines.Error that is also fs.ErrPermission.
type deniedError struct{ error }

func (d deniedError) Unwrap() []error { return []error{d.error, fs.ErrPermission} }

// describeError turns a request's error into one for the user. verb says what the request tried to do to path.
func (b *bucket) describeError(ctx context.Context, verb, path string, err error) error {
	switch response := asResponseError(err); {
	case err == nil || engines.KindOf(err) != "":
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case response.isMissing():
		return &MissingError{Path: path}
	case response.code == "BlobArchived" || response.code == "InvalidObjectState":
		return engines.Failed.Errorf("%s is in the store's archive tier (%v). Bring it back to one that can be read.", path, response)
	case response.isDenied():
		return deniedError{engines.Failed.Codef(engines.CodeAccessDenied, "The store denied the right to %s %s (%v). Check that the connection's "+
			"credentials are valid, and grant them %s.", verb, path, response, b.cloud.permissions)}
	case response.code == "NoSuchBucket" || response.code == "ContainerNotFound":
		return engines.Invalid.Errorf("The store has no bucket %s. Check its name, and the connection's endpoint.", b.url)
	case response.isUnsupported():
		return engines.Failed.Errorf("The store cannot %s %s (%v): %w.", verb, path, response, errors.ErrUnsupported)
	case network.NeverSent(err):
		return fmt.Errorf("cannot reach the store of %s: %s. Check the connection's endpoint", path, network.WithoutURL(err).Error())
	}
	// Do not wrap the cause. A reader could mistake a lost connection's io.EOF for the end of the file.
	return fmt.Errorf("cannot %s %s: %s", verb, path, network.WithoutURL(err).Error())
}
