package storage

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
	"github.com/onerow/onerow/internal/budget"
)

// client accesses one bucket through its cloud's own SDK. Only upload retries by itself.
//
// We do not use the Go CDK's portable buckets. They report an S3 error as a missing file if its request id
// contains "301", and they change Azure names that contain "%".
type client interface {
	// get reads a range. A negative offset asks for the last bytes, or the first bytes if the store cannot do
	// that.
	get(ctx context.Context, key string, offset, length int64) (rangeResponse, error)
	put(ctx context.Context, key string, data []byte, ifAbsent bool) error
	// upload sends a file in parts. If reading data fails, no file is created.
	upload(ctx context.Context, key string, data io.Reader) error
	remove(ctx context.Context, key string) error
	list(ctx context.Context, prefix, delimiter, token string) (listPage, error)
}

// rangeResponse is the response to a get.
type rangeResponse struct {
	body io.ReadCloser
	// contentRange is "" if the server sent the whole file. length is then the file's size.
	contentRange string
	length       int64
	version      string
}

// listPage is one page of a listing. Its paths are object keys.
type listPage struct {
	files   []Object
	folders []string
	next    string
}

// cloud is a kind of object store.
type cloud struct {
	connect func(o *Opener, ctx context.Context, bucket *url.URL, settings Settings) (client, error)
	// permissions names what to grant. It ends the message for an access-denied error.
	permissions string
}

var (
	amazon    = &cloud{(*Opener).connectS3, "s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject"}
	microsoft = &cloud{(*Opener).connectAzure, "the role Storage Blob Data Contributor, or on OneLake the workspace's Contributor"}
	google    = &cloud{(*Opener).connectGCS, "the role Storage Object User"}

	clouds = map[string]*cloud{
		"s3": amazon, "s3a": amazon, "s3n": amazon, "gs": google,
		"abfss": microsoft, "abfs": microsoft, "wasbs": microsoft, "wasb": microsoft,
	}
)

// IsS3 reports whether a path is on S3, or on a store that speaks its protocol.
func IsS3(path string) bool {
	scheme, _, _ := strings.Cut(path, "://")
	return clouds[scheme] == amazon
}

// Opener opens the stores of one connection, which share its network connections.
type Opener struct {
	memory    *budget.Memory
	transport *http.Transport
	// aws is a separate HTTP client, because the SDK only applies AWS_CA_BUNDLE to its own client type.
	aws *awshttp.BuildableClient

	mu sync.Mutex
	// clients caches the latest client for each bucket, because finding a cloud's default credentials takes
	// network requests.
	clients map[string]cachedClient
}

type cachedClient struct {
	client
	settings Settings
}

// NewOpener returns an Opener, which must be closed. The memory budget is used for read-ahead.
func NewOpener(memory *budget.Memory) *Opener {
	return &Opener{
		memory: memory, transport: network.NewTransport(),
		aws: awshttp.NewBuildableClient().WithTransportOptions(network.Tune), clients: map[string]cachedClient{},
	}
}

// Close closes idle network connections.
func (o *Opener) Close() error {
	o.transport.CloseIdleConnections()
	return nil
}

// At returns the store that holds a location, and sends no request yet. Renew may be nil.
func (o *Opener) At(location string, settings Settings, renew Renew) (Store, error) {
	if IsLocal(location) {
		return Local{}, nil
	}
	// The errors do not quote the location, because it may contain a secret.
	address, err := url.Parse(BucketOf(location))
	if err != nil || address.Host == "" || clouds[address.Scheme] == nil {
		return nil, engines.Invalid.Errorf("A table's location must be a folder, or start with s3://, abfss:// or gs:// and a bucket.")
	}
	if _, hasPassword := address.User.Password(); hasPassword {
		return nil, engines.Invalid.Errorf("A table's location must hold no password or token. Put that among the connection's settings.")
	}
	opened := &bucket{url: BucketOf(location), cloud: clouds[address.Scheme], memory: o.memory}
	opened.provider = newClientProvider(settings, renew, func(ctx context.Context, settings Settings) (client, error) {
		return o.connect(ctx, address, settings)
	})
	return opened, nil
}

func (o *Opener) connect(ctx context.Context, address *url.URL, settings Settings) (client, error) {
	o.mu.Lock()
	known, isKnown := o.clients[address.String()]
	o.mu.Unlock()
	if isKnown && maps.Equal(known.settings, settings) {
		return known.client, nil
	}
	created, err := clouds[address.Scheme].connect(o, ctx, address, settings)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clients[address.String()] = cachedClient{created, settings}
	return created, nil
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
