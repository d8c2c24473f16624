package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	googleauth "golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	gcs "google.golang.org/api/storage/v1"
)

// gcsClient speaks the JSON API.
type gcsClient struct {
	bucket  string
	objects *gcs.ObjectsService
}

func (o *Opener) connectGCS(ctx context.Context, address *url.URL, settings Settings) (_ client, err error) {
	host := settings["gcs.service.host"]
	if err := checkAddress("gcs.service.host", host); err != nil {
		return nil, err
	}
	tokens := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: settings["gcs.oauth2.token"]})
	if settings["gcs.oauth2.token"] == "" {
		// The source outlives this call, and renews its token in the context that it was made in.
		if tokens, err = googleauth.DefaultTokenSource(context.WithoutCancel(ctx), gcs.DevstorageReadWriteScope); err != nil {
			return nil, fmt.Errorf(`found no Google credentials (%s). Run "gcloud auth application-default login", `+
				"or set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file", err.Error())
		}
	}
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: &oauth2.Transport{Source: tokens, Base: o.transport}})}
	if host != "" {
		options = append(options, option.WithEndpoint(Join(host, "storage/v1/")))
	}
	service, err := gcs.NewService(ctx, options...)
	if err != nil {
		return nil, err
	}
	return gcsClient{address.Host, service.Objects}, nil
}

// translateGCSError converts a GCS error to a responseError, giving a 404 the code that S3 would. Only the
// message shows whether the bucket or the object is missing.
func translateGCSError(err error, missing string) error {
	reply, replied := errors.AsType[*googleapi.Error](err)
	switch {
	case !replied:
		return err
	case reply.Code == http.StatusNotFound && strings.Contains(reply.Body, "bucket does not exist"):
		return responseError{reply.Code, "NoSuchBucket"}
	case reply.Code == http.StatusNotFound:
		return responseError{reply.Code, missing}
	case len(reply.Errors) > 0:
		return responseError{reply.Code, reply.Errors[0].Reason}
	}
	return responseError{status: reply.Code}
}

func (c gcsClient) get(ctx context.Context, key string, offset, length int64) (rangeResponse, error) {
	call := c.objects.Get(c.bucket, key).Context(ctx)
	call.Header().Set("Range", rangeHeader(offset, length))
	reply, err := call.Download()
	if err != nil {
		return rangeResponse{}, translateGCSError(err, "NoSuchKey")
	}
	return rangeResponse{reply.Body, reply.Header.Get("Content-Range"), reply.ContentLength, reply.Header.Get("X-Goog-Generation")}, nil
}

func (c gcsClient) insert(ctx context.Context, key string, data io.Reader, chunk int) *gcs.ObjectsInsertCall {
	return c.objects.Insert(c.bucket, &gcs.Object{Name: key}).Context(ctx).
		Media(data, googleapi.ChunkSize(chunk), googleapi.ContentType("application/octet-stream"))
}

func (c gcsClient) put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	call := c.insert(ctx, key, bytes.NewReader(data), 0)
	if ifAbsent {
		call.IfGenerationMatch(0)
	}
	_, err := call.Do()
	return translateGCSError(err, "NoSuchBucket")
}

func (c gcsClient) upload(ctx context.Context, key string, data io.Reader) error {
	_, err := c.insert(ctx, key, data, partSize).WithRetry(nil, nil).Do()
	return translateGCSError(err, "")
}

func (c gcsClient) remove(ctx context.Context, key string) error {
	return translateGCSError(c.objects.Delete(c.bucket, key).Context(ctx).Do(), "NoSuchKey")
}

func (c gcsClient) list(ctx context.Context, prefix, delimiter, token string) (listPage, error) {
	reply, err := c.objects.List(c.bucket).Prefix(prefix).Delimiter(delimiter).PageToken(token).
		Fields("items(name,size,updated)", "prefixes", "nextPageToken").Context(ctx).Do()
	if err != nil {
		return listPage{}, translateGCSError(err, "NoSuchBucket")
	}
	listed := listPage{folders: reply.Prefixes, next: reply.NextPageToken}
	for _, file := range reply.Items {
		modified, err := time.Parse(time.RFC3339, file.Updated)
		if err != nil {
			return listPage{}, err
		}
		listed.files = append(listed.files, Object{Path: file.Name, Size: int64(file.Size), Modified: modified})
	}
	return listed, nil
}
