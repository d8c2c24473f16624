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

// rejection is an error that the store itself sent. It holds no more of the reply than its code,
// since the rest may quote a signature.
type rejection struct {
	status int
	code   string
}

func (r rejection) Error() string { return strings.TrimSpace(fmt.Sprint(r.status, " ", r.code)) }

// rejectionIn returns the zero rejection for an error of another sort.
func rejectionIn(err error) rejection {
	found, _ := errors.AsType[rejection](err)
	return found
}

// isMissing goes by the code, since a proxy or a source of credentials can also answer 404.
func (r rejection) isMissing() bool {
	return r.code == "NoSuchKey" || r.code == "BlobNotFound" || r.code == "PathNotFound"
}

func (r rejection) isTaken() bool {
	return r.status == http.StatusPreconditionFailed || r.code == "BlobAlreadyExists" || r.code == "PathAlreadyExists"
}

func (r rejection) isDenied() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden || r.code == "ExpiredToken" || r.code == "InvalidToken"
}

// isRetryable includes S3's answers to a slow sender, and to two conditional writes at once.
func (r rejection) isRetryable() bool {
	return network.MayPass(r.status) || r.code == "RequestTimeout" || r.code == "ConditionalRequestConflict"
}

func (r rejection) isUnsupported() bool {
	return r.status == http.StatusMethodNotAllowed || r.status == http.StatusNotImplemented
}

// request sends a request until it works or is unlikely to. Its error needs explaining.
func (b *bucket) request(ctx context.Context, send func(client) error) error {
	const mostRenewals = 2
	for try, denials := 1, 0; ; try++ {
		current, renewals, err := b.access.current(ctx)
		if err != nil {
			return err
		}
		err = send(current)
		switch rejected := rejectionIn(err); {
		case err == nil || engines.KindOf(err) != "":
			return err
		case rejected.isDenied() && b.access.renew != nil && denials < mostRenewals:
			denials++
			err = b.access.denied(ctx, renewals)
		case rejected.isRetryable() && try < network.MostTries, rejected.status == 0 && try < network.TriesAfter(err):
			engines.NoteRetry(ctx, fmt.Sprintf("the store of %s: %v", b.url, network.WithoutURL(err)))
			err = network.Pause(ctx, try, 0)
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

// explain words the error of a request, which was to do verb to path.
func (b *bucket) explain(ctx context.Context, verb, path string, err error) error {
	switch rejected := rejectionIn(err); {
	case err == nil || engines.KindOf(err) != "":
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case rejected.isMissing():
		return &MissingError{Path: path}
	case rejected.code == "BlobArchived" || rejected.code == "InvalidObjectState":
		return engines.Failed.Errorf("%s is in the store's archive tier (%v). Bring it back to one that can be read.", path, rejected)
	case rejected.isDenied():
		return deniedError{engines.Failed.Codef(engines.CodeAccessDenied, "The store denied the right to %s %s (%v). Check that the connection's "+
			"credentials are valid, and grant them %s.", verb, path, rejected, b.cloud.rights)}
	case rejected.code == "NoSuchBucket" || rejected.code == "ContainerNotFound":
		return engines.Invalid.Errorf("The store has no bucket %s. Check its name, and the connection's endpoint.", b.url)
	case rejected.isUnsupported():
		return engines.Failed.Errorf("The store cannot %s %s (%v): %w.", verb, path, rejected, errors.ErrUnsupported)
	case network.NeverSent(err):
		return fmt.Errorf("cannot reach the store of %s: %s. Check the connection's endpoint", path, network.WithoutURL(err).Error())
	}
	// The cause is not wrapped, or a reader could take a lost connection's io.EOF for the file's.
	return fmt.Errorf("cannot %s %s: %s", verb, path, network.WithoutURL(err).Error())
}
