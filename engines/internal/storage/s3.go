package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
)

// defaultRegion works for any bucket, because S3's error response names the correct region.
const defaultRegion = "us-east-1"

type s3Client struct {
	bucket string
	api    atomic.Pointer[s3.Client]
}

func (o *Opener) connectS3(ctx context.Context, address *url.URL, settings Settings) (client, error) {
	if settings["s3.access-key-id"] == "" && (settings.IsOn("s3.remote-signing-enabled") || settings["s3.signer"] != "") {
		return nil, engines.Refused.Errorf("The catalog wants to sign each request to %s, which onerow cannot ask it to. "+
			"Have it vend credentials, or set s3.access-key-id and s3.secret-access-key.", address)
	}
	for _, key := range []string{"s3.endpoint", "s3.proxy-uri"} {
		if err := checkAddress(key, settings[key]); err != nil {
			return nil, err
		}
	}
	config, err := o.AWS(ctx, "s3", settings)
	if err != nil {
		return nil, err
	}
	if transport, canChange := config.HTTPClient.(*awshttp.BuildableClient); canChange && settings["s3.proxy-uri"] != "" {
		proxy, _ := url.Parse(settings["s3.proxy-uri"]) // It has been checked.
		config.HTTPClient = transport.WithTransportOptions(func(t *http.Transport) { t.Proxy = http.ProxyURL(proxy) })
	}
	created := &s3Client{bucket: address.Host}
	created.api.Store(s3.NewFromConfig(config, func(o *s3.Options) {
		o.Region, o.Retryer, o.RetryMaxAttempts = cmp.Or(o.Region, defaultRegion), aws.NopRetryer{}, 0
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired // A range has no checksum.
		if endpoint := settings["s3.endpoint"]; endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		if o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com") {
			o.UsePathStyle = !settings.IsOn("s3.force-virtual-addressing")
			// Many stores that speak S3 reject its newer checksums, or store their framing as data.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	}))
	return created, nil
}

// checkAddress does not quote the value, which may hold a password.
func checkAddress(key, value string) error {
	if _, isAddress := network.ParseAddress(value); value != "" && !isAddress {
		return engines.Invalid.Errorf("The connection's %s must start with https:// or http:// and a host.", key)
	}
	return nil
}

// translateError converts an S3 error response to a responseError. If the response names another region, it
// switches the client to that region and returns an error that is retried.
func (c *s3Client) translateError(err error) error {
	reply, replied := errors.AsType[*smithyhttp.ResponseError](err)
	if !replied || reply.Response == nil || reply.Response.Response == nil || reply.HTTPStatusCode() < http.StatusMultipleChoices {
		return err
	}
	response := responseError{status: reply.HTTPStatusCode()}
	if coded, hasCode := errors.AsType[smithy.APIError](err); hasCode {
		response.code = coded.ErrorCode()
	}
	region := reply.Response.Header.Get("X-Amz-Bucket-Region")
	if region != "" && (response.status == http.StatusMovedPermanently || response.code == "AuthorizationHeaderMalformed") {
		c.api.Store(s3.New(c.api.Load().Options(), func(o *s3.Options) { o.Region = region }))
		return errors.New("the bucket is in " + region + ", so set s3.region to that")
	}
	return response
}

func (c *s3Client) get(ctx context.Context, key string, offset, length int64) (rangeResponse, error) {
	reply, err := c.api.Load().GetObject(ctx, &s3.GetObjectInput{Bucket: &c.bucket, Key: &key, Range: new(rangeHeader(offset, length))})
	if err != nil {
		return rangeResponse{}, c.translateError(err)
	}
	return rangeResponse{reply.Body, orZero(reply.ContentRange), orZero(reply.ContentLength), orZero(reply.ETag)}, nil
}

func (c *s3Client) put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	request := &s3.PutObjectInput{Bucket: &c.bucket, Key: &key, Body: bytes.NewReader(data)}
	if ifAbsent {
		request.IfNoneMatch = new("*")
	}
	_, err := c.api.Load().PutObject(ctx, request)
	return c.translateError(err)
}

func (c *s3Client) upload(ctx context.Context, key string, data io.Reader) error {
	options := c.api.Load().Options()
	options.Retryer = AWSRetryer()
	uploader := transfermanager.New(s3.New(options), func(o *transfermanager.Options) {
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, partConcurrency
		o.RequestChecksumCalculation = options.RequestChecksumCalculation
		o.FailTimeout = 10 * time.Second // The parts of a cancelled upload are still deleted.
	})
	_, err := uploader.UploadObject(ctx, &transfermanager.UploadObjectInput{Bucket: &c.bucket, Key: &key, Body: data})
	return c.translateError(err)
}

func (c *s3Client) remove(ctx context.Context, key string) error {
	_, err := c.api.Load().DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &c.bucket, Key: &key})
	return c.translateError(err)
}

func (c *s3Client) list(ctx context.Context, prefix, delimiter, token string) (listed listPage, _ error) {
	reply, err := c.api.Load().ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: &c.bucket, Prefix: &prefix, Delimiter: orNil(delimiter), ContinuationToken: orNil(token),
	})
	if err != nil {
		return listed, c.translateError(err)
	}
	for _, file := range reply.Contents {
		listed.files = append(listed.files, Object{Path: orZero(file.Key), Size: orZero(file.Size), Modified: orZero(file.LastModified)})
	}
	for _, folder := range reply.CommonPrefixes {
		listed.folders = append(listed.folders, orZero(folder.Prefix))
	}
	if orZero(reply.IsTruncated) {
		if listed.next = orZero(reply.NextContinuationToken); listed.next == "" {
			return listed, errors.New("the store cut the listing short, and gave no way to go on")
		}
	}
	return listed, nil
}
