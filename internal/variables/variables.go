// Package variables replaces ${NAME} with the value of an environment variable.
package variables

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var reference = regexp.MustCompile(`\$?\$\{\w+\}`)

// Expand works on one parsed value, so nothing that a variable holds can be taken for YAML or JSON. It leaves a bare $
// alone, since passwords have them.
func Expand(value string) (string, error) { return expand(value, "$") }

// ExpandOrEscape is Expand, except that $${NAME} stands for the text ${NAME}.
func ExpandOrEscape(value string) (string, error) { return expand(value, "") }

// expand puts dollar in the place of a $ that comes before a reference. If that is empty, the $ escapes the reference.
func expand(value, dollar string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(value, func(found string) string {
		before := ""
		if strings.HasPrefix(found, "$$") {
			if found, before = found[1:], dollar; dollar == "" {
				return found
			}
		}
		name := found[len("${") : len(found)-len("}")]
		text, isSet := os.LookupEnv(name)
		if !isSet {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return before + text
	})
	return expanded, err
}

// Escape returns the text that ExpandOrEscape turns into this one.
func Escape(value string) string {
	return reference.ReplaceAllStringFunc(value, func(found string) string { return "$" + found })
}
