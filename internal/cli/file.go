package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
	"github.com/onerow/onerow/internal/yamljson"
	"github.com/onerow/onerow/workflows"
)

// maxFileSize keeps an action, which every step carries, far below Temporal's limit on payloads.
const maxFileSize = 128 << 10

// maxJobsFileSize is for a file of many pipelines.
const maxJobsFileSize = 2 << 20

// jsonFile is an action, a pipeline or a jobs file, as JSON with the file's own line breaks. The zero value stands for no file.
type jsonFile struct {
	path string
	text []byte
}

// anyRequest has the fields of an action and of a pipeline, for a file that may hold either.
type anyRequest struct {
	engines.Action
	Notify string           `json:"notify"`
	Steps  []workflows.Step `json:"steps"`
}

// readJSONFile reads an action or a pipeline, in YAML or JSON.
func readJSONFile(path string, stdin io.Reader) (jsonFile, error) {
	return readFile[anyRequest](path, stdin, maxFileSize)
}

func readFile[T any](path string, stdin io.Reader, maxSize int) (jsonFile, error) {
	file, err := readText(path, stdin, maxSize)
	if err != nil {
		return file, err
	}
	extension := strings.ToLower(filepath.Ext(path))
	if extension == ".json" || extension != ".yaml" && extension != ".yml" && strings.ContainsAny(string(bytes.TrimSpace(file.text)[:1]), "{[") {
		file.text, err = yamljson.FromJSON(file.text)
	} else {
		file.text, err = yamljson.FromYAML(file.text, reflect.TypeFor[T]())
	}
	switch mistake, isMistake := errors.AsType[*yamljson.LineError](err); {
	case isMistake && mistake.Line > 0:
		return file, engines.Invalid.Errorf("%s, line %d: %w.", file.path, mistake.Line, err)
	case err != nil:
		return file, engines.Invalid.Errorf("%s: %w.", file.path, err)
	case len(file.text) == 0:
		return file, engines.Invalid.Errorf("%s holds only comments.", file.path)
	case len(file.text) > 2*maxSize:
		return file, engines.Invalid.Errorf("%s is larger than %s once its variables and aliases are replaced.", file.path, engines.Size(2*maxSize))
	}
	return file, nil
}

func readText(path string, stdin io.Reader, maxSize int) (jsonFile, error) {
	source := stdin
	if path == "-" {
		path = "stdin"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return jsonFile{}, engines.Invalid.Errorf("The file cannot be read: %w.", err)
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(encoding.UTF8Validator)), int64(maxSize)+1))
	file := jsonFile{path: path, text: text}
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return file, file.errorAt(len(text), "the text is not UTF-8. Save the file as UTF-8.")
	case err != nil:
		return file, engines.Invalid.Errorf("The file cannot be read: %w.", err)
	case len(text) > maxSize:
		return file, engines.Invalid.Errorf("%s is larger than the %s that such a file may have.", path, engines.Size(maxSize))
	case len(bytes.TrimSpace(text)) == 0:
		return file, engines.Invalid.Errorf(`%s is empty. An action looks like {"table": "dwh/sales/orders", "keys": ["order_id"]}, `+
			`and a pipeline like {"steps": [{"deduplicate": ACTION}]}. onerow apply --help shows a jobs file.`, path)
	}
	return file, nil
}

func (f jsonFile) isPipeline() bool {
	var top struct{ Steps json.RawMessage }
	return json.Unmarshal(f.text, &top) == nil && top.Steps != nil
}

func decode[T any](f jsonFile) (value T, _ error) {
	err := strictjson.Unmarshal(f.text, &value)
	if err == nil {
		return value, nil
	}
	message := strings.TrimSuffix(err.Error(), ".")
	if !strings.HasSuffix(message, "?") {
		message += "."
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return value, f.errorAt(int(syntax.Offset)-1, "not valid JSON: "+message)
	}
	if fieldErr, ok := errors.AsType[*strictjson.FieldError](err); ok {
		return value, f.errorAt(fieldErr.Offset, message)
	}
	return value, engines.Invalid.Errorf("%s: %s", f.path, message)
}

// withLine adds the file name and line number to a validation error.
func (f jsonFile) withLine(err error) error {
	if f.path == "" || engines.KindOf(err) != engines.Invalid {
		return err
	}
	var path []string
	cause := err
	if job, ok := errors.AsType[*client.JobError](err); ok {
		path, cause = []string{"jobs", job.Job}, job.Err
	}
	if step, ok := errors.AsType[*workflows.StepError](err); ok {
		path, cause = append(path, "steps", strconv.Itoa(step.Index)), step.Err
	}
	return f.errorAt(strictjson.Locate(f.text, cause.Error(), path...), err.Error())
}

// withLineIfAbout is withLine for a run's error, which may be about the config instead. It applies only if the
// error starts with the table's name.
func (f jsonFile) withLineIfAbout(table string, err error) error {
	if err != nil && strings.HasPrefix(err.Error(), table+": ") {
		return f.withLine(err)
	}
	return err
}

func (f jsonFile) errorAt(offset int, message string) error {
	line := 1 + bytes.Count(f.text[:max(offset, 0)], []byte("\n"))
	return engines.Invalid.Errorf("%s, line %d: %s", f.path, line, message)
}
