package settings_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/settings"
)

type (
	security struct {
		Enabled string `json:"-" settings:"self"`
		CAFile  string `json:"ca_file,omitempty"`
	}
	login struct {
		User string `json:"user,omitempty"`
	}
	shared struct {
		ReadOnly bool `json:"read_only,omitempty"`
	}
	connection struct {
		Name    string            `json:"-"`
		Hosts   []string          `json:"hosts"`
		TLS     security          `json:"tls,omitzero"`
		Login   login             `json:"login,omitzero"`
		Storage map[string]string `json:"storage,omitempty"`
		shared
	}
)

func TestEachKindOfFieldIsFilled(t *testing.T) {
	decoded, err := settings.Decode[connection](settings.Flat{
		"hosts": "a:1, b:2", "tls": "true", "tls.ca_file": "ca.pem", "login.user": "me", "storage.s3.region": "eu", "read_only": "Yes",
	})
	require.NoError(t, err)
	require.Equal(t, connection{
		Hosts: []string{"a:1", "b:2"}, TLS: security{"true", "ca.pem"}, Login: login{"me"},
		Storage: map[string]string{"s3.region": "eu"}, shared: shared{true},
	}, decoded)
}

func TestAnErrorNamesTheKeyAndNotItsValue(t *testing.T) {
	for key, want := range map[string]string{"tls.cafile": `Did you mean "tls.ca_file"?`, "login": "login must hold", "Name": "unknown key"} {
		_, err := settings.Decode[connection](settings.Flat{key: "s3cret"})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
	}
}
