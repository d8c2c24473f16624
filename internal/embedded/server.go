package embedded

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
)

const (
	clusterName = "active"
	loopback    = "127.0.0.1"
)

// services leaves out Temporal's own worker, which adds a second to every exit.
var services = []string{string(primitives.FrontendService), string(primitives.HistoryService), string(primitives.MatchingService)}

var tuning = dynamicconfig.StaticClient{
	dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
	dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
	// Each action has a task queue, which stays in memory until it has been idle this long. That must outlast a poll.
	dynamicconfig.MatchingMaxTaskQueueIdleTime.Key():       15 * time.Second,
	dynamicconfig.MatchingLongPollExpirationInterval.Key(): 10 * time.Second,
	dynamicconfig.MatchingGetUserDataLongPollTimeout.Key(): 10 * time.Second,
	// By default no timer fires within a second, and no workflow id is used twice in one.
	dynamicconfig.TimerProcessorMaxTimeShift.Key():     50 * time.Millisecond,
	dynamicconfig.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),
	// Without Temporal's worker, nothing else would end a run's children.
	dynamicconfig.EnableParentClosePolicyWorker.Key(): false,
	dynamicconfig.EnableServerVersionCheck.Key():      false,
	// This scheduler is part of the history service. The older one needs Temporal's worker.
	dynamicconfig.EnableCHASMSchedulerCreation.Key():         true,
	dynamicconfig.CHASMSchedulerCreationRolloutPercent.Key(): 100,
	// The console and the server of schedules both poll.
	dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,
}

func startServer(database *config.SQL, history *sql.DB, watch *faultWatch) (_ temporal.Server, _ endpoint, err error) {
	defer func() {
		switch panicked := recover().(type) {
		case nil:
		case fatal: // This is how a port that was taken shows.
			err = errors.New(string(panicked))
		default:
			panic(panicked)
		}
	}()
	addresses, err := freeAddresses(append([]string{string(primitives.WorkerService)}, services...))
	if err != nil {
		return nil, endpoint{}, err
	}
	reached, err := newEndpoint(addresses[string(primitives.FrontendService)].String())
	if err != nil {
		return nil, endpoint{}, err
	}
	settings := serverConfig(database, reached)
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, address := range addresses {
		settings.Services[service] = config.Service{RPC: config.RPC{GRPCPort: address.Port, BindOnIP: loopback}}
		hosts[primitives.ServiceName(service)] = static.SingleLocalHost(address.String())
	}
	server, err := temporal.NewServer(
		temporal.WithConfig(settings),
		temporal.ForServices(services),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning),
		temporal.WithChainedFrontendGrpcInterceptors(watch.intercept, guardOverlaps(history)),
		temporal.WithLogger(watch),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
	)
	if err != nil {
		return nil, endpoint{}, err
	}
	if err := server.Start(); err != nil {
		return nil, endpoint{}, errors.Join(err, server.Stop())
	}
	return server, reached, nil
}

func serverConfig(database *config.SQL, reached endpoint) *config.Config {
	const store = "sqlite"
	return &config.Config{
		Global: config.Global{
			Membership: config.Membership{BroadcastAddress: loopback},
			TLS:        reached.serverTLS(),
		},
		Persistence: config.Persistence{
			DefaultStore:     store,
			VisibilityStore:  store,
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{store: {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: reached.Address},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: reached.Address},
		Services:            map[string]config.Service{},
	}
}

// freeAddresses holds every port until it has them all, so that they differ.
func freeAddresses(services []string) (map[string]*net.TCPAddr, error) {
	addresses := map[string]*net.TCPAddr{}
	for _, service := range services {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses[service] = listener.Addr().(*net.TCPAddr)
	}
	return addresses, nil
}
