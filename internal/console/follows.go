package console

import (
	"net/http"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/workflows"
)

// namedFollow is sent in a body, since a follow's name is often a table's, with slashes.
type namedFollow struct {
	Name string `json:"name"`
}

func (c *Console) listFollows(r *http.Request) ([]client.FollowInfo, error) {
	return c.client.Follows(r.Context())
}

func (c *Console) resumeFollow(r *http.Request, follow namedFollow) (nothing, error) {
	return nothing{}, c.client.ResumeFollow(r.Context(), follow.Name)
}

func (c *Console) stopFollow(r *http.Request, follow namedFollow) (workflows.FollowResult, error) {
	return c.client.StopFollow(r.Context(), follow.Name)
}
