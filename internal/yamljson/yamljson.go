// Package yamljson turns the YAML and JSON files that users write into plain JSON, with ${VAR} replaced. Every value stays
// on its line, so an error in the JSON can name the line of the file.
package yamljson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/onerow/onerow/internal/strictjson"
	"github.com/onerow/onerow/internal/variables"
)

// Aliases can expand a small file without limit.
const (
	maxDepth  = 32
	maxOutput = 4 << 20
	maxMerges = 100_000
)

// LineError is a mistake on one line. Line is 0 where that is not known.
type LineError struct {
	Line    int
	Message string
}

func (e *LineError) Error() string { return e.Message }

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
	yamlError  = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

// FromJSON replaces the variables in a document's strings.
func FromJSON(text []byte) (expanded []byte, err error) {
	last := 0
	for _, span := range jsonString.FindAllIndex(text, -1) {
		var value string
		if quoted := text[span[0]:span[1]]; !bytes.Contains(quoted, []byte("${")) || json.Unmarshal(quoted, &value) != nil {
			continue
		}
		if value, err = variables.ExpandOrEscape(value); err != nil {
			return nil, &LineError{1 + bytes.Count(text[:span[0]], []byte("\n")), err.Error()}
		}
		expanded, last = appendString(append(expanded, text[last:span[0]]...), value), span[1]
	}
	return append(expanded, text[last:]...), nil
}

func appendString(to []byte, value string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A string always encodes.
	return append(to, bytes.TrimSpace(quoted.Bytes())...)
}

// Parse returns the first document's content, or nil if the text holds nothing. secondAt is the line at which another
// document begins, or 0.
func Parse(text []byte) (content *yaml.Node, secondAt int, _ error) {
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, 0, err
	case len(first.Content) == 0:
		return nil, 0, nil
	case len(second.Content) > 0 && second.Content[0].ShortTag() != "!!null":
		return first.Content[0], second.Line, nil
	}
	return first.Content[0], 0, nil
}

// FromYAML converts a document that will be decoded into the target type. Where that has a string, an unquoted number or
// truth value is text, as in "undo_for: 0".
func FromYAML(text []byte, target reflect.Type) ([]byte, error) {
	content, secondAt, err := Parse(text)
	switch {
	case err != nil:
		parts := append(yamlError.FindStringSubmatch(err.Error()), "", "", err.Error())
		line, _ := strconv.Atoi(parts[1])
		return nil, &LineError{line, "not valid YAML: " + parts[2] + ". Indent with spaces, not tabs. Quote a value that starts with * or @, or has ${ inside { } or [ ]"}
	case content == nil:
		return nil, nil
	case secondAt > 0:
		return nil, &LineError{secondAt, "a second document begins. Put everything in one"}
	}
	c := &converter{line: 1}
	err = c.convert(content, target, 0)
	return c.out, err
}

type converter struct {
	out          []byte
	line, merges int
}

func (c *converter) moveTo(node *yaml.Node) {
	for ; c.line < node.Line; c.line++ {
		c.out = append(c.out, '\n')
	}
}

func (c *converter) convert(node *yaml.Node, target reflect.Type, depth int) error {
	if depth > maxDepth || len(c.out) > maxOutput {
		return &LineError{c.line, "its aliases expand too far, or it is nested too deeply"}
	}
	switch c.moveTo(node); node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias, target, depth+1)
	case yaml.ScalarNode:
		return c.convertScalar(node, target)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for _, item := range node.Content {
			if err := c.convert(item, strictjson.MemberType(target, ""), depth+1); err != nil {
				return err
			}
			c.out = append(c.out, ',')
		}
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), ']')
		return nil
	}
	c.out = append(c.out, '{')
	err := c.convertFields(node, target, map[string]bool{}, depth)
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), '}')
	return err
}

// convertFields writes a mapping's fields, and then those that it merges with "<<". It leaves out those that are taken.
func (c *converter) convertFields(node *yaml.Node, target reflect.Type, taken map[string]bool, depth int) error {
	var merged []*yaml.Node
	overridden := maps.Clone(taken)
	for field := range slices.Chunk(node.Content, 2) {
		key, value := field[0], field[1]
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case !overridden[key.Value]:
			c.moveTo(key)
			c.out, taken[key.Value] = append(appendString(c.out, key.Value), ':'), true
			if err := c.convert(value, strictjson.MemberType(target, key.Value), depth+1); err != nil {
				return err
			}
			c.out = append(c.out, ',')
		}
	}
	for _, source := range merged {
		c.merges++
		if source = cmp.Or(source.Alias, source); source.Kind != yaml.MappingNode || depth > maxDepth || c.merges > maxMerges {
			return &LineError{node.Line, "<< takes a mapping, and not too many of them"}
		}
		if err := c.convertFields(source, target, taken, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) convertScalar(node *yaml.Node, target reflect.Type) error {
	value, err := variables.ExpandOrEscape(node.Value)
	if err != nil {
		return &LineError{node.Line, err.Error()}
	}
	for target != nil && (target.Kind() == reflect.Pointer || target.Kind() == reflect.Slice) {
		target = target.Elem()
	}
	isText := target != nil && target.Kind() == reflect.String
	// A variable's value gets the type that it would have if it were written in its place.
	if resolved := (yaml.Node{Kind: yaml.ScalarNode, Style: node.Style, Value: value}); node.Style == 0 && value != "" && !isText {
		var number float64
		var truth bool
		switch tag := resolved.ShortTag(); {
		case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(value)):
			c.out = append(c.out, value...)
			return nil
		case (tag == "!!int" || tag == "!!float") && resolved.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number):
			c.out = strconv.AppendFloat(c.out, number, 'f', -1, 64)
			return nil
		case (tag == "!!bool" || target != nil && target.Kind() == reflect.Bool) && resolved.Decode(&truth) == nil:
			c.out = strconv.AppendBool(c.out, truth)
			return nil
		}
	}
	// "where:" with nothing after it is a blank filter, and not the absence of one.
	if node.ShortTag() == "!!null" && (node.Value != "" || !isText) {
		c.out = append(c.out, "null"...)
	} else {
		c.out = appendString(c.out, value)
	}
	return nil
}

// ToYAML formats a value as its JSON would be written in YAML. It is the reverse of FromYAML.
func ToYAML[T any](value T) (*yaml.Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	restyle(document.Content[0])
	return document.Content[0], nil
}

// restyle keeps only lists of names on one line, and leaves quoting to the encoder.
func restyle(node *yaml.Node) {
	if node.Kind != yaml.SequenceNode || len(node.Content) > 0 && node.Content[0].Kind != yaml.ScalarNode {
		node.Style = 0
	}
	node.Value = variables.Escape(node.Value)
	for _, child := range node.Content {
		restyle(child)
	}
}

// Format returns the text of a node.
func Format(node *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return text.String(), err
}
