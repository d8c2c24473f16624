package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
)

// maxActionSize keeps an action, which every step carries, far below Temporal's limit on payloads.
const maxActionSize = 128 << 10

func readActionFile(path string, stdin io.Reader) (action engines.Action, err error) {
	source := stdin
	if path == "-" {
		path = "stdin"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return action, engines.Invalid.Errorf("The action cannot be read: %v.", err)
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(encoding.UTF8Validator)), maxActionSize+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return action, engines.Invalid.Errorf("%s, line %d: the text is not UTF-8. Save the file as UTF-8.", path, lineAt(text, len(text)))
	case err != nil:
		return action, engines.Invalid.Errorf("The action cannot be read: %v.", err)
	case len(text) > maxActionSize:
		return action, engines.Invalid.Errorf("%s is larger than the 128 KiB that an action may have.", path)
	case len(bytes.TrimSpace(text)) == 0:
		return action, engines.Invalid.Errorf(`%s is empty. An action looks like {"table": "dwh/sales/orders", "keys": ["order_id"]}.`, path)
	}
	if err := json.Unmarshal(text, &action); err != nil {
		return action, engines.Invalid.Errorf("%s%s", path, explain(text, err))
	}
	return action, nil
}

// explain words a mistake in a JSON file, with its line if that can be told.
func explain(text []byte, err error) string {
	message := strings.TrimSuffix(err.Error(), ".")
	if !strings.HasSuffix(message, "?") {
		message += "."
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf(", line %d: not valid JSON: %s", lineAt(text, int(syntax.Offset)-1), message)
	}
	if mistake, ok := errors.AsType[*strictjson.FieldError](err); ok {
		name := mistake.Field[strings.LastIndex(mistake.Field, ".")+1:]
		if found := regexp.MustCompile(`(?i)"` + regexp.QuoteMeta(name) + `"\s*:`).FindIndex(text); found != nil {
			return fmt.Sprintf(", line %d: %s", lineAt(text, found[0]), message)
		}
	}
	return ": " + message
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n")) }
