package strictjson

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// value is a part of a well-formed document, and knows where it is in it.
type value struct {
	// name is its field's name, or in a list its index.
	name string
	text json.RawMessage
	at   int
}

func document(data []byte) value {
	text := bytes.TrimLeft(data, " \t\r\n")
	return value{text: text, at: len(data) - len(text)}
}

func (v value) isObject() bool { return bytes.HasPrefix(v.text, []byte("{")) }

func (v value) isList() bool { return bytes.HasPrefix(v.text, []byte("[")) }

// members returns an object's fields or a list's items, in their order and with any repeats.
func (v value) members() (members []value) {
	decoder := json.NewDecoder(bytes.NewReader(v.text))
	if _, err := decoder.Token(); err != nil || !v.isObject() && !v.isList() {
		return nil
	}
	for decoder.More() {
		member := value{name: strconv.Itoa(len(members))}
		if v.isObject() {
			token, _ := decoder.Token()
			member.name, _ = token.(string)
		}
		if decoder.Decode(&member.text) != nil {
			break
		}
		member.at = v.at + int(decoder.InputOffset()) - len(member.text)
		members = append(members, member)
	}
	return members
}

// Locate returns the offset of the field that an error message is about: the field whose name or quoted value
// appears first in the message. It searches inside the value at the given path of names and indexes. If no
// field matches, it returns the offset of that value.
func Locate(data []byte, message string, path ...string) int {
	within := document(data)
	for _, name := range path {
		members := within.members()
		if i := slices.IndexFunc(members, func(member value) bool { return strings.EqualFold(member.name, name) }); i >= 0 {
			within = members[i]
		}
	}
	const maxDepth = 3 // As in deduplicate.survivor.order_by[0].
	offset, first := within.at, len(message)
	level := []value{within}
	for depth := 0; depth <= maxDepth; depth++ {
		var below []value
		for _, parent := range level {
			for _, member := range parent.members() {
				if at := member.mentionIn(message, parent.isObject()); at >= 0 && at < first {
					offset, first = member.at, at
				}
				below = append(below, member)
			}
		}
		level = below
	}
	return offset
}

func (v value) mentionIn(message string, named bool) int {
	var patterns []string
	if named && !v.isObject() {
		patterns = append(patterns, `(^|[^\w/"])`+regexp.QuoteMeta(v.name)+`($|[^\w/])`)
	}
	if v.text[0] == '"' {
		patterns = append(patterns, regexp.QuoteMeta(string(v.text)))
	}
	if len(patterns) == 0 {
		return -1
	}
	if mention, err := regexp.Compile("(?i)" + strings.Join(patterns, "|")); err == nil {
		if found := mention.FindStringIndex(message); found != nil {
			return found[0]
		}
	}
	return -1
}
