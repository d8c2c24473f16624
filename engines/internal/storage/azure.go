package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/onerow/onerow/engines/internal/network"
)

// azureClient speaks the Blob API, which ADLS Gen2 and OneLake also serve.
type azureClient struct{ container *container.Client }

func translateAzureError(err error) error {
	if reply, replied := errors.AsType[*azcore.ResponseError](err); replied {
		return responseError{reply.StatusCode, reply.ErrorCode}
	}
	return err
}

// get reads from the start if the offset is negative, because Azure does not support suffix ranges.
func (c azureClient) get(ctx context.Context, key string, offset, length int64) (rangeResponse, error) {
	reply, err := c.container.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{
		Range: blob.HTTPRange{Offset: max(offset, 0), Count: length},
	})
	if err != nil {
		return rangeResponse{}, translateAzureError(err)
	}
	return rangeResponse{reply.Body, orZero(reply.ContentRange), orZero(reply.ContentLength), string(orZero(reply.ETag))}, nil
}

func (c azureClient) put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	var options blockblob.UploadOptions
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := c.container.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &options)
	return translateAzureError(err)
}

func (c azureClient) upload(ctx context.Context, key string, data io.Reader) error {
	ctx = policy.WithRetryOptions(ctx, policy.RetryOptions{
		MaxRetries: network.MaxAttempts - 1, RetryDelay: network.Backoff.Delay(1), MaxRetryDelay: 10 * time.Second,
	})
	_, err := c.container.NewBlockBlobClient(key).UploadStream(ctx, data, &blockblob.UploadStreamOptions{BlockSize: partSize, Concurrency: partConcurrency})
	return translateAzureError(err)
}

func (c azureClient) remove(ctx context.Context, key string) error {
	_, err := c.container.NewBlobClient(key).Delete(ctx, nil)
	return translateAzureError(err)
}

func (c azureClient) list(ctx context.Context, prefix, delimiter, token string) (listed listPage, _ error) {
	if delimiter != "" {
		reply, err := c.container.NewListBlobsHierarchyPager(delimiter, &container.ListBlobsHierarchyOptions{Prefix: &prefix, Marker: orNil(token)}).NextPage(ctx)
		for _, folder := range orZero(reply.Segment).BlobPrefixes {
			listed.folders = append(listed.folders, orZero(folder.Name))
		}
		listed.next = orZero(reply.NextMarker)
		return listed, translateAzureError(err)
	}
	reply, err := c.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, Marker: orNil(token)}).NextPage(ctx)
	for _, file := range orZero(reply.Segment).BlobItems {
		// An account with a hierarchical namespace lists its directories among the files.
		if properties := orZero(file.Properties); orZero(properties.ResourceType) != "directory" {
			listed.files = append(listed.files, Object{Path: orZero(file.Name), Size: orZero(properties.ContentLength), Modified: orZero(properties.LastModified)})
		}
	}
	listed.next = orZero(reply.NextMarker)
	return listed, translateAzureError(err)
}
