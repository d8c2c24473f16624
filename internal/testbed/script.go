package testbed

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed script.py
var serveSource string

// Script is a Python program that serves all tests of a binary, since it is slow to start. It reads
// a request on each line and answers {"result": …} or {"error": …}, and ends when the tests do.
type Script struct {
	// Environment names the Python environment that runs Source. Source must end by calling serve from script.py.
	Environment string
	Source      string

	mu       sync.Mutex
	requests io.Writer
	answers  *json.Decoder
}

// Ask sends a request, and fails the test if the script does.
func Ask[Result, Request any](t testing.TB, script *Script, request Request) Result {
	t.Helper()
	script.mu.Lock()
	defer script.mu.Unlock()
	if script.requests == nil {
		script.start(t)
	}
	var answer struct {
		Result Result
		Error  string
	}
	require.NoError(t, json.NewEncoder(script.requests).Encode(request))
	require.NoError(t, script.answers.Decode(&answer))
	if answer.Error != "" {
		t.Fatal(answer.Error)
	}
	return answer.Result
}

func (s *Script) start(t testing.TB) {
	command := exec.Command(Tool(t, s.Environment, "python"), "-c", serveSource+s.Source)
	command.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	requests, err := command.StdinPipe()
	require.NoError(t, err)
	answers, err := command.StdoutPipe()
	require.NoError(t, err)
	// Use a separate pipe, because "go test" waits for every process that holds the test's stderr open.
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	go func() { _, _ = io.Copy(os.Stderr, stderr) }()
	s.requests, s.answers = requests, json.NewDecoder(bufio.NewReader(answers))
}
