package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/settings"
)

const (
	pyicebergFile   = ".pyiceberg.yaml"
	pyicebergPrefix = "pyiceberg_catalog__"
)

// pyicebergCatalogs returns the catalogs that PyIceberg would know, as connections, and the file
// that it would read. As there, names and keys are in lower case, and variables override the file.
func pyicebergCatalogs() (catalogs map[string]Connection, path string, err error) {
	catalogs = map[string]Connection{}
	user, _ := os.UserHomeDir()
	for _, dir := range []string{os.Getenv("PYICEBERG_HOME"), user, "."} {
		if dir == "" {
			continue
		}
		candidate, _ := filepath.Abs(filepath.Join(dir, pyicebergFile))
		text, err := readConfig(candidate)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, "", engines.Invalid.Errorf("PyIceberg's config cannot be read: %w.", err)
		}
		if err := parsePyiceberg(candidate, text, catalogs); err != nil {
			return nil, "", err
		}
		path = candidate
		break
	}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		rest, isOurs := strings.CutPrefix(strings.ToLower(key), pyicebergPrefix)
		name, setting, complete := strings.Cut(strings.NewReplacer("__", ".", "_", "-").Replace(rest), ".")
		if isOurs && complete {
			if catalogs[name].settings == nil {
				catalogs[name] = Connection{Name: name, Engine: "iceberg", settings: settings.Flat{}}
			}
			catalogs[name].settings["catalog."+setting] = value
		}
	}
	return catalogs, path, nil
}

func parsePyiceberg(path string, text []byte, catalogs map[string]Connection) error {
	p := &configParser{path: path, literal: true}
	document, err := p.document(text)
	if err != nil || document == nil {
		return err
	}
	top, err := p.mapping(document, "the file")
	var listed map[string]yaml.Node
	for key, node := range top {
		if strings.EqualFold(key, "catalog") {
			listed, err = p.mapping(&node, "catalog")
		}
	}
	for name, node := range listed {
		written, entry := map[string]string{}, Connection{Name: strings.ToLower(name), Engine: "iceberg", settings: settings.Flat{}}
		p.visited = 0
		_, entry.Err = p.mapping(&node, "catalog "+name)
		entry.Err = cmp.Or(entry.Err, p.flatten("catalog", &node, written, 0))
		for key, value := range written {
			entry.settings[strings.ToLower(key)] = value
		}
		catalogs[strings.ToLower(name)] = entry
	}
	return err
}

// importCatalog copies the settings of a PyIceberg catalog into a connection whose "catalog" is only a name.
func (p *configParser) importCatalog(name string, node *yaml.Node, entry Connection) error {
	catalogs, path, err := pyicebergCatalogs()
	if err != nil {
		return err
	}
	borrowed, found := catalogs[strings.ToLower(entry.settings["catalog"])]
	if !found {
		return p.errorAt(node, `connection %s needs "catalog:" with a catalog's keys indented under it, or with the name of one in %s`,
			name, cmp.Or(path, pyicebergFile))
	}
	entry.settings["catalog.name"] = entry.settings["catalog"]
	for key, value := range borrowed.settings {
		entry.settings[key] = value
	}
	return borrowed.Err
}
