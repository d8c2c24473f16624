package jsonkey

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var (
	fuzzedPaths = []string{"id", "a.b", "a.b.c", "a", "a.0.b", "a.1"}
	jsonSeeds   = []string{
		`{"id":"abc-123","timestamp":"2026-08-05T12:34:56Z"}`, ` {"id" : -12.50e+3 , "id":0.10} `, `{"\u0069d":"\ud83d\ude00\n\"\\\/\b\f\r\t"}`,
		`{"a":{"b":{"c":[1,{"id":2},null]}},"a.b":true}`, `{"a":[{"b":1}],"id":false}`, `{"id":"\ud800x","a":"longer than eight bytes é"}`,
		`{"a":{"b":1,"1":2},"a":{"0":{"b":3}}}`, `{"a":[{"b":1},[2]],"a":[{"b":2,"b":3}]}`,
		`{"a":{"b.c":1E2},"":{}}`, `{}`, `[]`, `null`, `{"id":01}`, `{"id":1,}`, "{\"id\":\"\x1f\"}",
	}
)

// findWithDecoder finds the paths in a valid object or list, by encoding/json.
func findWithDecoder(t *testing.T, nested []byte, prefix string, found map[string]string) {
	decoder := json.NewDecoder(bytes.NewReader(nested))
	opening, err := decoder.Token()
	require.NoError(t, err)
	for index := 0; decoder.More(); index++ {
		path := prefix + strconv.Itoa(index)
		if opening == json.Delim('{') {
			name, err := decoder.Token()
			require.NoError(t, err)
			path = prefix + name.(string)
		}
		var value json.RawMessage
		require.NoError(t, decoder.Decode(&value))
		if _, repeated := found[path]; repeated {
			maps.DeleteFunc(found, func(inside, _ string) bool { return strings.HasPrefix(inside, path+".") })
		}
		found[path] = string(value)
		if (value[0] == '{' || value[0] == '[') && len(path) < len("a.b.c") {
			findWithDecoder(t, value, path+".", found)
		}
	}
}

func checkScanner(t *testing.T, text []byte) {
	s := NewScanner(fuzzedPaths)
	s.DotsInNames = true
	require.Equal(t, json.Valid(text), s.Scan(text), "%q", text)
	isObject := json.Valid(text) && bytes.TrimSpace(text)[0] == '{'
	if got := s.ScanObject(text); got != isObject {
		t.Fatalf("%q: read as an object: %t", text, got)
	} else if !isObject {
		return
	}
	want := map[string]string{}
	findWithDecoder(t, text, "", want)
	new(Canonicalizer).AppendNested(nil, bytes.TrimSpace(text), fuzzedPaths)
	for i, path := range fuzzedPaths {
		require.Equal(t, want[path], string(s.Values[i]), "%s in %q", path, text)
		if s.Values[i] != nil {
			checkValue(t, s.Values[i])
		}
	}
}

func checkValue(t *testing.T, value []byte) {
	canonical := AppendCanonical(nil, value)
	switch canonical[0] {
	case '"':
		var want string
		require.NoError(t, json.Unmarshal(value, &want))
		if utf8.Valid(canonical) && utf8.Valid(value) { // Else the decoder puts in U+FFFD, and we must not.
			require.Equal(t, want, string(canonical[1:]))
		}
	case '#':
		if _, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e"); len(exponent) > 4 {
			return
		}
		want, _ := new(big.Rat).SetString(string(value))
		got, _ := new(big.Rat).SetString(strings.Replace(string(canonical[1:]), "e", ".0e", 1))
		require.Zero(t, want.Cmp(got), "%s became %s", value, canonical)
	}
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range jsonSeeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkScanner)
}

// The fuzzer explores only on request, so this gives every run of the tests some of its reach.
func TestScannerAgreesWithEncodingJSONOnDamagedEvents(t *testing.T) {
	const alphabet = "{}[]\",:\\/ \t\n\x00\x1f\x7f\x80\xff0129.eE+-abdfnrtu"
	random := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		text := []byte(jsonSeeds[random.IntN(len(jsonSeeds))])
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text) + 1)
			text = slices.Replace(text, at, min(at+random.IntN(2), len(text)), []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]...)
		}
		checkScanner(t, text)
	}
	for _, depth := range []int{MaxDepth - 1, MaxDepth} {
		checkScanner(t, []byte(`{"x":`+strings.Repeat("[", depth)+strings.Repeat("]", depth)+`}`))
	}
}
