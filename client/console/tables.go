package console

import (
	"net/http"
	"slices"
	"sync"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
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
	connections, err := c.client.Connections(r.Context())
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

func (c *Console) describeTable(r *http.Request) (engines.Description, error) {
	return c.describe(r, r.URL.Query().Get("name"))
}

func (c *Console) describe(r *http.Request, name string) (engines.Description, error) {
	table, err := c.client.Describe(r.Context(), name)
	if err == nil {
		c.described.put(name, table)
	}
	return table, err
}

func (c *Console) health(r *http.Request, tables []string) ([]activities.TableHealth, error) {
	return c.client.Health(r.Context(), tables)
}
