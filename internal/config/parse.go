package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/nearest"
	"github.com/onerow/onerow/internal/settings"
	"github.com/onerow/onerow/internal/variables"
	"github.com/onerow/onerow/internal/yamljson"
)

// YAML aliases can expand a small file without limit, so a connection's settings are bounded.
const (
	maxSettingsDepth = 8
	maxSettings      = 1000
)

// configParser walks the nodes itself, since the decoder's errors quote values, which may be secret.
type configParser struct {
	path  string
	kinds map[string]Kind
	// literal means that ${VAR} is plain text.
	literal bool
	// visited counts the nodes of the connection that is being read.
	visited int
}

// document returns nil for a file that holds nothing.
func (p *configParser) document(text []byte) (*yaml.Node, error) {
	content, secondAt, err := yamljson.Parse(text)
	if err != nil {
		return nil, engines.Invalid.Errorf("%s is not valid YAML: %s.", p.path, strings.TrimPrefix(err.Error(), "yaml: "))
	} else if secondAt > 0 {
		return nil, p.errorAt(&yaml.Node{Line: secondAt}, "a second document begins. Put all connections in one")
	}
	return content, nil
}

func parseConfig(path string, text []byte, kinds map[string]Kind) (Config, error) {
	p := &configParser{path: path, kinds: kinds}
	document, err := p.document(text)
	if err != nil {
		return Config{}, err
	} else if document == nil {
		return Config{}, engines.Invalid.Errorf(`%s is empty. It needs "connections:", with a name and an engine for each.`, path)
	}
	top, err := p.mapping(document, "the config")
	var listed map[string]yaml.Node
	others := settings.Flat{}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		switch node := top[key]; {
		case err != nil:
		case strings.EqualFold(key, "reports") && node.Kind == yaml.ScalarNode:
			err = p.flatten("reports", &node, others, 0)
		case !strings.EqualFold(key, "connections") || listed != nil:
			err = p.errorAt(&node, `unknown key %q. Those at this level are "connections" and "reports", a folder`, key)
		case node.ShortTag() != "!!null":
			listed, err = p.mapping(&node, "connections")
		}
	}
	if err != nil {
		return Config{}, err
	}
	parsed := Config{Connections: map[string]Connection{}, Reports: others["reports"]}
	for name, node := range listed {
		entry, err := p.connection(name, &node)
		entry.Err = err
		parsed.Connections[name] = entry
	}
	return parsed, nil
}

func (p *configParser) connection(name string, node *yaml.Node) (Connection, error) {
	entry := Connection{Name: name, settings: settings.Flat{}}
	fields, err := p.mapping(node, "connection "+name)
	if err != nil {
		return entry, err
	}
	lowered := map[string]*yaml.Node{}
	for key, value := range fields {
		if lowered[strings.ToLower(key)] != nil {
			return entry, p.errorAt(&value, "connection %s has %q twice", name, strings.ToLower(key))
		}
		lowered[strings.ToLower(key)] = &value
	}
	p.visited = 0
	var errs error
	for _, key := range slices.Sorted(maps.Keys(lowered)) {
		errs = cmp.Or(errs, p.flatten(key, lowered[key], entry.settings, 0))
	}
	if errs != nil {
		return entry, errs
	}
	entry.Engine = strings.ToLower(strings.TrimSpace(entry.settings["engine"]))
	return entry, p.checkKeys(name, node, entry, lowered)
}

func (p *configParser) checkKeys(name string, node *yaml.Node, entry Connection, fields map[string]*yaml.Node) error {
	kind, known := p.kinds[entry.Engine]
	if !known {
		return p.errorAt(cmp.Or(fields["engine"], node), `connection %s needs "engine:" with one of %s`,
			name, nearest.List(entry.Engine, slices.Collect(maps.Keys(p.kinds))))
	}
	keys := map[string]settings.Key{}
	for _, key := range settings.Keys(kind.Settings) {
		if !strings.Contains(key.Path, ".") {
			keys[key.Path] = key
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		_, isBool := settings.ParseBool(entry.settings[key])
		top, _, dotted := strings.Cut(key, ".")
		switch setting, known := keys[top]; {
		case key == "engine":
		case !known || dotted && setting.Kind != reflect.Map && setting.Kind != reflect.Struct:
			return p.errorAt(fields[key], "connection %s has the unknown key %q. With engine %s it takes %s",
				name, key, entry.Engine, nearest.List(key, slices.Collect(maps.Keys(keys))))
		case setting.Kind == reflect.Bool && !isBool:
			return p.errorAt(fields[key], "in connection %s, %s must be true or false", name, key)
		}
	}
	for key, setting := range keys {
		if setting.Required && entry.settings[key] == "" && (setting.Kind != reflect.Map || len(entry.settings.Under(key)) == 0) {
			return p.errorAt(node, "connection %s needs %s", name, kind.Needs)
		}
	}
	if entry.settings["catalog"] != "" {
		return p.importCatalog(name, fields["catalog"], entry)
	}
	if kind.Check != nil {
		if err := kind.Check(entry); err != nil {
			return p.errorAt(node, "%s", strings.TrimSuffix(err.Error(), "."))
		}
	}
	return nil
}

// takesList reports whether some engine has a list under this key. The engine is not known yet, since
// its name is one of the settings.
func (p *configParser) takesList(path string) bool {
	for _, kind := range p.kinds {
		if slices.ContainsFunc(settings.Keys(kind.Settings), func(key settings.Key) bool { return key.Path == path && key.Kind == reflect.Slice }) {
			return true
		}
	}
	return false
}

func (p *configParser) flatten(path string, node *yaml.Node, into map[string]string, depth int) error {
	p.visited++
	if depth > maxSettingsDepth || p.visited > maxSettings {
		return p.errorAt(node, "a connection may have %d settings, nested %d deep", maxSettings, maxSettingsDepth)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.ScalarNode {
		if node.ShortTag() == "!!null" {
			return nil
		}
		if p.literal {
			into[path] = node.Value
			return nil
		}
		value, err := variables.Expand(node.Value)
		into[path] = value
		if err != nil {
			return p.errorAt(node, "%v", err)
		}
		return nil
	}
	if node.Kind == yaml.SequenceNode && p.takesList(path) {
		return p.join(path, node, into, depth)
	} else if node.Kind == yaml.SequenceNode {
		return p.errorAt(node, "%s takes no list", path)
	}
	fields, err := p.mapping(node, path)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err == nil {
			err = p.flatten(path+"."+key, new(fields[key]), into, depth+1)
		}
	}
	return err
}

// join stores a list as one setting, with commas between its items.
func (p *configParser) join(path string, list *yaml.Node, into map[string]string, depth int) error {
	var items []string
	for _, item := range list.Content {
		if err := p.flatten(path, item, into, depth+1); err != nil {
			return err
		}
		items = append(items, into[path])
	}
	into[path] = strings.Join(items, ",")
	return nil
}

func (p *configParser) mapping(node *yaml.Node, what string) (map[string]yaml.Node, error) {
	if node.ShortTag() != "!!map" {
		return nil, p.errorAt(node, `%s must hold "key: value" lines, indented under it`, what)
	}
	fields := map[string]yaml.Node{}
	if err := node.Decode(&fields); err != nil {
		if repeated, ok := errors.AsType[*yaml.TypeError](err); ok && strings.Contains(repeated.Errors[0], "already defined") {
			return nil, engines.Invalid.Errorf("%s, %s.", p.path, repeated.Errors[0])
		}
		return nil, p.errorAt(node, "%s has a key that is not a name", what)
	}
	return fields, nil
}

func (p *configParser) errorAt(node *yaml.Node, format string, args ...any) error {
	return engines.Invalid.Errorf("%s, line %d: %s.", p.path, node.Line, fmt.Sprintf(format, args...))
}
