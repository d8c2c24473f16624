package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/console"
	"github.com/onerow/onerow/internal/savedactions"
)

// Frontend is the user-facing part of "onerow serve".
type Frontend struct {
	// Temporal, unless nil, is where other programs reach the embedded Temporal.
	Temporal net.Listener
	// Run serves the console until ctx ends.
	Run func(ctx context.Context, connected *client.Client, saved *savedactions.Store) error
}

// SetupProvider is a Backend that can supply the console's first-run setup page.
type SetupProvider interface {
	Setup(settings Settings, demoTable engines.TableName) console.Setup
}

const (
	tokenVariable  = "ONEROW_CONSOLE_TOKEN"
	minTokenLength = 16
)

type serveFlags struct {
	listen, temporalListen string
	drainTimeout           time.Duration
}

func (a *app) serveCommand() *cobra.Command {
	flags := serveFlags{drainTimeout: 25 * time.Second}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the web console, a worker and schedules",
		Long: `Run the web console and a worker in one process, and without a cluster Temporal too.

It prints a link that holds the console's token. Whoever has that link can change your tables.
The token is new at each start, unless ` + tokenVariable + ` sets one.`,
		Example: `  onerow serve
  onerow serve --listen 127.0.0.1:8080 --temporal-listen 127.0.0.1:7233`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), flags) },
	}
	command.Flags().StringVar(&flags.listen, "listen", "127.0.0.1:7300", "`address` of the console")
	command.Flags().StringVar(&flags.temporalListen, "temporal-listen", "",
		"loopback `address` at which Temporal's CLI and SDKs reach the embedded Temporal, with no token")
	command.Flags().Var(&durationFlag{value: &flags.drainTimeout}, "drain-timeout", "how long running steps may take to finish on SIGTERM")
	a.addMetricsFlag(command.Flags())
	return command
}

func (a *app) serve(ctx context.Context, flags serveFlags) error {
	settings := a.settings
	settings.Embedded = !client.ClusterIsSet()
	settings.DrainTimeout, settings.LogLevel = flags.drainTimeout, cmp.Or(settings.LogLevel, "info")
	token := cmp.Or(strings.TrimSpace(os.Getenv(tokenVariable)), rand.Text())
	switch {
	case len(token) < minTokenLength || url.QueryEscape(token) != token:
		return engines.Invalid.Errorf("%s must be at least %d letters, digits, dashes or underscores. Unset it to get a random token.",
			tokenVariable, minTokenLength)
	case !settings.Embedded && flags.temporalListen != "":
		return engines.Invalid.Errorf("--temporal-listen is for the embedded Temporal, and a cluster is set. Leave it out, or unset TEMPORAL_ADDRESS.")
	case !settings.Embedded && settings.URL != "":
		return engines.Invalid.Errorf("--url cannot be used with a Temporal cluster, whose other workers would not have it. " +
			"Add the database to the workers' config, or unset TEMPORAL_ADDRESS.")
	case !settings.Embedded:
		settings.SplitRows = defaultSplitRows
	case settings.URLIsFolder():
		settings.URL, _ = absolute(settings.URL) // Without a working directory, the engine finds no folder.
	}

	listener, err := listen(ctx, "--listen", flags.listen, true)
	if err != nil {
		return err
	}
	defer listener.Close()
	var frontend Frontend
	if flags.temporalListen != "" {
		if frontend.Temporal, err = listen(ctx, "--temporal-listen", flags.temporalListen, false); err != nil {
			return err
		}
		defer frontend.Temporal.Close()
	}
	frontend.Run = func(ctx context.Context, connected *client.Client, saved *savedactions.Store) error {
		host, _, _ := net.SplitHostPort(flags.listen)
		options := console.Options{Token: token, Host: host, Embedded: settings.Embedded}
		if provider, ok := a.backend.(SetupProvider); ok {
			options.Setup = provider.Setup(settings, demoTable)
		}
		a.announce(listener, frontend.Temporal, token)
		return console.New(connected, saved, options).Serve(ctx, listener)
	}
	return a.backend.Serve(ctx, settings, frontend)
}

// listen binds to loopback if the address has no host. Go's default would be every interface.
func listen(ctx context.Context, flag, address string, hasToken bool) (net.Listener, error) {
	if strings.Trim(address, "0123456789") == "" {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, engines.Invalid.Errorf("%s is %q. Write a host and a port, such as 127.0.0.1:8080.", flag, address)
	}
	host = cmp.Or(host, "127.0.0.1")
	if !hasToken && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, engines.Invalid.Errorf("%s takes only a loopback address, such as 127.0.0.1:7233, since that port asks for no token. "+
			"For other machines, use a Temporal cluster.", flag)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, engines.Invalid.Errorf("The address cannot be used: %w. Choose another with %s.", err, flag)
	}
	return listener, nil
}

// Serving is what "onerow serve --json" prints once it is ready.
type Serving struct {
	URL             string `json:"url"`
	TemporalAddress string `json:"temporal_address,omitempty"`
}

func (a *app) announce(listener, temporal net.Listener, token string) {
	address := *listener.Addr().(*net.TCPAddr)
	exposed := !address.IP.IsLoopback()
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	serving := Serving{URL: "http://" + address.String() + "/?token=" + token}
	if temporal != nil {
		serving.TemporalAddress = temporal.Addr().String()
	}
	if a.settings.JSON {
		printJSON(a.out, serving)
	} else {
		a.out.printf("\n  %s\n\n", a.out.styled(bold, serving.URL))
	}
	if exposed {
		a.err.printf("Other machines can reach the console, over plain HTTP, which shows the token to the network. Prefer an SSH tunnel.\n")
	}
	if temporal != nil {
		a.err.printf("Temporal is at %s, for every user of this machine.\n", serving.TemporalAddress)
	}
	a.err.printf("Console ready. Open the link, and keep it to yourself. Ctrl-C stops it.\n")
}
