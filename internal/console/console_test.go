package console

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines/streams"
	"github.com/onerow/onerow/internal/savedactions"
)

const (
	token  = "the-token-of-this-test"
	bearer = "Authorization: Bearer " + token
)

// ask sends a request to a console without Temporal. Headers are written as on the wire.
func ask(t *testing.T, host, line, body string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:7300"+path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	recorder := httptest.NewRecorder()
	New(nil, savedactions.NewStore(t.TempDir()), Options{Token: token, Host: host}).Handler().ServeHTTP(recorder, request)
	return recorder
}

func TestOnlyTheConsolesOwnPagesWithTheTokenGetIn(t *testing.T) {
	link := ask(t, "", "GET /?token="+token, "")
	require.Equal(t, http.StatusOK, link.Code)
	assert.Contains(t, link.Header().Get("Content-Security-Policy"), "default-src 'none'")
	assert.NotContains(t, link.Header().Get("Set-Cookie"), token)
	pass, _, _ := strings.Cut(link.Header().Get("Set-Cookie"), ";")
	cookie := "Cookie: " + pass

	for want, requests := range map[int][][]string{
		http.StatusOK: {
			{"GET /", cookie}, {"GET /main.js", cookie}, {"GET /api/actions", bearer},
			{"POST /api/check", bearer, "Origin: http://127.0.0.1:7300"},
			{"GET /api/actions", bearer, "Host: localhost:9000"}, {"GET /api/actions", bearer, "Host: [::1]:7300"},
			{"GET /?token=" + token, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"},
		},
		http.StatusUnauthorized: {
			{"GET /"}, {"GET /main.js"}, {"GET /api/actions"}, {"POST /api/deduplicate"}, {"GET /?token="}, {"GET /?token=stale", cookie},
			{"GET /api/actions", cookie}, {"GET /api/actions?token=" + token}, {"GET /api/actions", bearer + "x"},
			{"GET /%61pi/actions", cookie}, {"GET /", "Cookie: onerow-7300="},
		},
		http.StatusForbidden: {
			{"GET /api/actions", bearer, "Host: other.example:7300"}, {"GET /?token=" + token, "Host: localhost.example"},
			{"GET /api/actions", bearer, "Host: 192.0.2.1:7300"},
			{"POST /api/check", bearer, "Origin: http://other.example"}, {"POST /api/check", bearer, "Origin: http://127.0.0.1:7301"},
			{"GET /api/actions", bearer, "Origin: null"}, {"GET /main.js", cookie, "Sec-Fetch-Site: same-site"},
		},
		http.StatusNotFound: {{"GET /css/", cookie}, {"GET /api/nothing", bearer}},
	} {
		for _, request := range requests {
			assert.Equal(t, want, ask(t, "127.0.0.1", request[0], "", request[1:]...).Code, "%q", request)
		}
	}
}

func TestConsoleAnswersUnderTheHostThatItListensOn(t *testing.T) {
	assert.Equal(t, http.StatusOK, ask(t, "desk.example", "GET /api/actions", "", bearer, "Host: Desk.example:7300").Code)
	assert.Equal(t, http.StatusOK, ask(t, "0.0.0.0", "GET /api/actions", "", bearer, "Host: 192.0.2.1:7300").Code)
	assert.Equal(t, http.StatusForbidden, ask(t, "0.0.0.0", "GET /api/actions", "", bearer, "Host: desk.example:7300").Code)
}

func TestCheckReportsEachErrorOnItsLine(t *testing.T) {
	for _, mistake := range []struct {
		text, said string
		line       int
		isAction   bool
	}{
		{"{\n\"table\": \"a/b\",\n}", "not valid JSON", 3, false},
		{"{\n\"table\": \"a/b\",\r\n\"bakcup\": true}", `Did you mean "backup"?`, 3, false},
		{"{\n\"keys\": 5,\n\"table\": \"a/b\"}", "must be a list", 2, false},
		{"{\n\"table\": \"a/b\",\n\n\"null_keys\": \"same\"}", "must be one of", 4, true},
		{"", "not valid JSON", 1, false},
	} {
		var checked checkResult
		require.NoError(t, json.Unmarshal(ask(t, "", "POST /api/check", mistake.text, bearer).Body.Bytes(), &checked))
		assert.Contains(t, checked.Problem.Message, mistake.said)
		assert.Equal(t, mistake.line, checked.Problem.Line, mistake.text)
		assert.Equal(t, mistake.isAction, checked.Action != nil, mistake.text)
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	for body, said := range map[string]string{
		strings.Repeat(" ", maxRequestSize+1):              "larger than the 128 KiB",
		`{"action": {"table": "a/b", "bakcup": true}}`:     "Did you mean",
		`{"action": {"table": "a/b", "keys": ["*", "x"]}}`: "stands alone",
	} {
		refused := ask(t, "", "POST /api/actions", body, bearer)
		assert.Equal(t, http.StatusBadRequest, refused.Code)
		assert.Contains(t, refused.Body.String(), said)
	}
}

func clicks(startedAt time.Time, ingested int) []client.StreamInfo {
	counts := streams.Counts{Ingested: int64(ingested)}
	return []client.StreamInfo{{Name: "clicks", Status: client.Running, StartedAt: startedAt, Stats: streams.Stats{Counts: counts}}}
}

func TestStreamHistoryBeginsAtZeroOnlyForANewStream(t *testing.T) {
	var ofNew, ofOld streamHistory
	now := time.Now()
	ofNew.add(now, clicks(now.Add(-time.Second), 105))
	assert.Equal(t, []sample{{At: now.Add(-time.Second)}, {At: now, Ingested: 105}}, ofNew.of("clicks"))
	ofOld.add(now, clicks(now.Add(-time.Hour), 105))
	assert.Equal(t, []sample{{At: now, Ingested: 105}}, ofOld.of("clicks"))
}

func TestStreamHistoryKeepsAnHourOfTheLatestStreamOfAName(t *testing.T) {
	var history streamHistory
	began := time.Now()
	for i := range samplesKept + 10 {
		history.add(began.Add(time.Duration(i)*sampleEvery), clicks(began, i))
	}
	require.Len(t, history.of("clicks"), samplesKept)
	assert.EqualValues(t, 10, history.of("clicks")[0].Ingested)

	later := began.Add(2 * time.Hour)
	history.add(later, clicks(later, 1))
	assert.Equal(t, []sample{{At: later, Ingested: 1}}, history.of("clicks"))
}
