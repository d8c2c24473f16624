package iceberg_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/onerow/onerow/internal/testbed"
)

// patchedCatalog works around two limits of SeaweedFS's catalog: it loses one of two concurrent commits, and it
// accepts only plain names.
func patchedCatalog(t *testing.T, catalog string) string {
	var oneAtATime sync.Mutex
	forward := testbed.Forward(catalog)
	return testbed.Serve(t, func(to http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			body, _ := io.ReadAll(request.Body)
			body = rewriteNames(body, encodeName)
			request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		segments := strings.Split(request.URL.EscapedPath(), "/")
		for i, segment := range segments[1:] {
			name, _ := url.PathUnescape(segment)
			segments[i+1] = encodeName(name)
		}
		request.URL.Path, request.URL.RawPath = strings.Join(segments, "/"), ""
		if query := request.URL.Query(); query.Has("parent") {
			query.Set("parent", encodeName(query.Get("parent")))
			request.URL.RawQuery = query.Encode()
		}
		changeReply(forward, to, request, func(body []byte) []byte { return rewriteNames(body, decodeName) })
	})
}

func changeReply(server http.Handler, to http.ResponseWriter, request *http.Request, change func([]byte) []byte) {
	reply := testbed.Record(server, request)
	if reply.Code == http.StatusOK && reply.Body.Len() > 0 {
		reply.Body = bytes.NewBuffer(change(reply.Body.Bytes()))
		reply.Header().Del("Content-Length")
	}
	testbed.Replay(to, reply)
}

var plainName = regexp.MustCompile(`^[a-z0-9_]+$`)

func encodeName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "hex" + hex.EncodeToString([]byte(name))
}

func decodeName(name string) string {
	if decoded, err := hex.DecodeString(strings.TrimPrefix(name, "hex")); err == nil && strings.HasPrefix(name, "hex") {
		return string(decoded)
	}
	return name
}

// rewriteNames changes the names of tables and namespaces in a JSON value.
func rewriteNames(value []byte, change func(string) string) []byte {
	var name string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	var changed []byte
	switch {
	case string(value) == "null":
		return value
	case json.Unmarshal(value, &name) == nil:
		changed, _ = json.Marshal(change(name))
	case json.Unmarshal(value, &list) == nil:
		for i := range list {
			list[i] = rewriteNames(list[i], change)
		}
		changed, _ = json.Marshal(list)
	case json.Unmarshal(value, &object) == nil:
		for _, key := range []string{"name", "namespace", "namespaces", "identifier", "identifiers"} {
			if inner, has := object[key]; has {
				object[key] = rewriteNames(inner, change)
			}
		}
		changed, _ = json.Marshal(object)
	}
	return changed
}

// withField sets a field of a JSON object.
func withField[T any](body []byte, key string, value T) []byte {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(body, &object)
	object[key], _ = json.Marshal(value)
	body, _ = json.Marshal(object)
	return body
}
