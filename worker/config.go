package worker

import (
	"github.com/onerow/onerow/internal/config"
	"github.com/onerow/onerow/internal/connections"
	"github.com/onerow/onerow/internal/home"
)

// Config holds a worker's connections. It contains secrets, and is never stored.
type Config = config.Config

// LoadConfig reads the file at path, else that of ONEROW_CONFIG, else onerow.yaml in the working
// directory. Without any of them, the connections are PyIceberg's catalogs and a lakehouse in the home.
func LoadConfig(path string) (Config, error) { return config.Load(path, connections.Kinds()) }

// URLConfig returns the config of one PostgreSQL database. Every connection name resolves to it.
func URLConfig(url string) Config { return config.ForURL(url) }

// FolderConfig is URLConfig for the Delta tables in a folder, or under an object store's URL.
func FolderConfig(root string, allowS3Writes bool) Config {
	return config.ForFolder(root, allowS3Writes)
}

// Home is the folder in which a worker keeps its scratch files and the state of incremental runs.
type Home = home.Home

// OpenHome opens ONEROW_HOME, or "onerow" in the user's data folder, and makes it if need be.
func OpenHome() (Home, error) { return home.Open() }
