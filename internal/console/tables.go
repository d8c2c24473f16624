package console

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// listing is a line of the list of tables. The first has the connections, and each later one the
// tables of one of them, or why there are none.
type listing struct {
	Connections []activities.Connection `json:"connections,omitempty"`
	Connection  string                  `json:"connection,omitempty"`
	Tables      []string                `json:"tables,omitempty"`
	Problem     *problem                `json:"problem,omitempty"`
}

// listTables sends each connection's tables as they come, so that a silent one holds up no other.
// It is one request, since a browser keeps only six open.
func (c *Console) listTables(w http.ResponseWriter, r *http.Request) {
	send := lines[listing](w)
	connections, err := c.connections(r)
	connections = slices.DeleteFunc(connections, func(connection activities.Connection) bool { return !connection.HasTables() })
	send(listing{Connections: connections, Problem: problemOf(err)})
	var asking sync.WaitGroup
	for _, connection := range connections {
		asking.Go(func() {
			tables, err := c.client.Tables(r.Context(), connection.Name)
			send(listing{Connection: connection.Name, Tables: tables, Problem: problemOf(err)})
		})
	}
	asking.Wait()
}

// tableView is a table's definition, and whether runs may change it.
type tableView struct {
	engines.Description

	ReadOnly bool `json:"read_only,omitempty"`
}

func (t tableView) checkWritable() error {
	if t.ReadOnly {
		return engines.Refused.Errorf("%s cannot be changed, since its connection is read-only. Nothing was changed.", t.Table)
	}
	return nil
}

func (c *Console) describeTable(r *http.Request) (tableView, error) {
	return c.describe(r, r.URL.Query().Get("name"))
}

func (c *Console) describe(r *http.Request, name string) (tableView, error) {
	table, err := c.client.Describe(r.Context(), name)
	if err != nil {
		return tableView{}, err
	}
	c.described.put(name, table)
	parsed, _ := engines.ParseTableName(name) // The table was found by it.
	readOnly, known := c.readOnly.get(parsed.Connection)
	if !known {
		_, err = c.connections(r)
		readOnly, _ = c.readOnly.get(parsed.Connection)
	}
	return tableView{Description: table, ReadOnly: readOnly}, err
}

func (c *Console) connections(r *http.Request) ([]activities.Connection, error) {
	connections, err := c.client.Connections(r.Context())
	for _, connection := range connections {
		c.readOnly.put(connection.Name, connection.ReadOnly)
	}
	return connections, err
}

func (c *Console) health(r *http.Request, tables []string) ([]activities.TableHealth, error) {
	return c.client.Health(r.Context(), tables)
}

func (c *Console) lastCounts(r *http.Request) (map[string]client.DuplicateCount, error) {
	return c.client.LastCounts(r.Context())
}

func (c *Console) startProfile(ctx context.Context, request workflows.TableRequest) (*client.Run[engines.Profile], error) {
	return c.client.StartProfile(ctx, request.Table)
}
