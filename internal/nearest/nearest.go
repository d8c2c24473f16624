// Package nearest finds the name that a mistyped one was meant to be.
package nearest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed = 20
	// Edit distance is quadratic, and no real name is longer than this.
	maxComparedLength = 256
)

// Suggestion is a sentence about an unknown name. It offers a known one only if that is a slip of the finger away, or
// starts with what was typed. The nearest of a few names could mean something else altogether.
func Suggestion(typed, prefix string, known []string) string {
	typed = strings.ToLower(typed[:min(len(typed), maxComparedLength)])
	for _, name := range byDistance(typed, known) {
		distance := levenshtein.ComputeDistance(typed, name)
		isSwap := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(name))))
		if distance <= max(len(name)/4, 1) || isSwap || len(typed) > 3 && strings.HasPrefix(name, typed) {
			return fmt.Sprintf("Did you mean %q?", prefix+name)
		}
	}
	return "The known ones are " + strings.Join(known, ", ")
}

// List quotes the known names for a message, closest first, leaving out the tail of a long list.
func List(typed string, known []string) string {
	if len(known) == 0 {
		return "none"
	}
	names := byDistance(typed, known)[:min(len(known), maxListed)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%q", name)
	}
	list := strings.Join(names, ", ")
	if more := len(known) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

func byDistance(typed string, known []string) []string {
	typed = strings.ToLower(typed[:min(len(typed), maxComparedLength)])
	distance := make(map[string]int, len(known))
	for _, name := range known {
		distance[name] = levenshtein.ComputeDistance(typed, strings.ToLower(name))
	}
	return slices.SortedStableFunc(slices.Values(known), func(a, b string) int {
		return cmp.Compare(distance[a], distance[b])
	})
}
