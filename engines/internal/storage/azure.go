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

func explainAzure(err error) error {
	if reply, replied := errors.AsType[*azcore.ResponseError](err); replied {
		return rejection{reply.StatusCode, reply.ErrorCode}
	}
	return err
}

// get cannot ask for the last bytes, since Azure has no such range.
func (c azureClient) get(ctx context.Context, key string, offset, length int64) (portion, error) {
	reply, err := c.container.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{
		Range: blob.HTTPRange{Offset: max(offset, 0), Count: length},
	})
	if err != nil {
		return portion{}, explainAzure(err)
	}
	return portion{reply.Body, orZero(reply.ContentRange), orZero(reply.ContentLength), string(orZero(reply.ETag))}, nil
}

func (c azureClient) put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	var options blockblob.UploadOptions
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := c.container.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &options)
	return explainAzure(err)
}

func (c azureClient) upload(ctx context.Context, key string, data io.Reader) error {
	ctx = policy.WithRetryOptions(ctx, policy.RetryOptions{
		MaxRetries: network.MostTries - 1, RetryDelay: network.Backoff.Delay(1), MaxRetryDelay: 10 * time.Second,
	})
	_, err := c.container.NewBlockBlobClient(key).UploadStream(ctx, data, &blockblob.UploadStreamOptions{BlockSize: partSize, Concurrency: partsAtOnce})
	return explainAzure(err)
}

func (c azureClient) remove(ctx context.Context, key string) error {
	_, err := c.container.NewBlobClient(key).Delete(ctx, nil)
	return explainAzure(err)
}

func (c azureClient) list(ctx context.Context, prefix, delimiter, token string) (listed page, _ error) {
	if delimiter != "" {
		reply, err := c.container.NewListBlobsHierarchyPager(delimiter, &container.ListBlobsHierarchyOptions{Prefix: &prefix, Marker: orNil(token)}).NextPage(ctx)
		for _, folder := range orZero(reply.Segment).BlobPrefixes {
			listed.folders = append(listed.folders, orZero(folder.Name))
		}
		listed.next = orZero(reply.NextMarker)
		return listed, explainAzure(err)
	}
	reply, err := c.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, Marker: orNil(token)}).NextPage(ctx)
	for _, file := range orZero(reply.Segment).BlobItems {
		// An account with real folders lists them among the files.
		if about := orZero(file.Properties); orZero(about.ResourceType) != "directory" {
			listed.files = append(listed.files, Object{Path: orZero(file.Name), Size: orZero(about.ContentLength), Modified: orZero(about.LastModified)})
		}
	}
	listed.next = orZero(reply.NextMarker)
	return listed, explainAzure(err)
}
