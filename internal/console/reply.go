package console

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
)

// maxRequestSize is that of an action's file.
const maxRequestSize = 128 << 10

// problem is an error as a page gets it.
type problem struct {
	Kind    engines.ErrorKind `json:"kind"`
	Message string            `json:"message"`
	// Line is the line of the request's text that has the error, if that is known.
	Line int `json:"line,omitempty"`
}

func problemOf(err error) *problem {
	if err == nil {
		return nil
	}
	err = client.Explain(err)
	return &problem{Kind: engines.KindOf(err), Message: err.Error()}
}

// nothing is the reply to a request that only has an effect.
type nothing struct{}

// reply makes a handler of a function, whose result or error it sends as JSON.
func reply[Out any](answer func(*http.Request) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		result, err := answer(r)
		if err == nil {
			_ = json.NewEncoder(w).Encode(result) // It fails only once the page has gone.
			return
		}
		switch engines.KindOf(err) {
		case engines.Invalid:
			w.WriteHeader(http.StatusBadRequest)
		case engines.Refused, permanent, changed:
			w.WriteHeader(http.StatusConflict)
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
		_ = json.NewEncoder(w).Encode(problemOf(err))
	}
}

// replyTo is reply for a request with a JSON body.
func replyTo[In, Out any](answer func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return reply(func(r *http.Request) (result Out, err error) {
		input, err := decode[In](r)
		if err != nil {
			return result, err
		}
		return answer(r, input)
	})
}

func decode[In any](r *http.Request) (input In, err error) {
	body, err := readBody(r)
	if err != nil {
		return input, err
	}
	if err := strictjson.Unmarshal(body, &input); err != nil {
		return input, engines.Invalid.Errorf("The request is not valid: %w", err)
	}
	return input, nil
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxRequestSize))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = engines.Invalid.Errorf("This is larger than the 128 KiB that an action may have.")
	}
	return body, err
}

// lines returns a function that sends one line of JSON at once, from any goroutine.
func lines[T any](w http.ResponseWriter) func(T) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	var mutex sync.Mutex
	return func(line T) {
		mutex.Lock()
		defer mutex.Unlock()
		// Both fail only once the page has gone, which ends the request's context.
		_ = json.NewEncoder(w).Encode(line)
		_ = http.NewResponseController(w).Flush()
	}
}
