package monitor

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sanshift/sanshift/internal/config"
)

// Emit gives one sample of a metric.
type Emit func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels)

// unchecked describes nothing in advance, so the labels may differ from one request to the next.
type unchecked struct{ prometheus.CollectorFunc }

func (unchecked) Describe(chan<- *prometheus.Desc) {}

// Metrics serves, for each request, what a function emits.
func Metrics(prefix string, measure func(Emit)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(unchecked{func(out chan<- prometheus.Metric) {
		measure(func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, labels), kind, value)
		})
	}})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (m *Monitor) metrics() http.Handler {
	return Metrics("sanshift_", func(emit Emit) {
		s := m.status()
		counter := func(name, help string, value uint64) {
			emit(prometheus.CounterValue, name+"_total", help, float64(value), nil)
		}
		gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value, nil) }

		counter("executions", "Inputs run.", s.Executions)
		counter("checked", "Inputs that a store checked.", s.Checked)
		counter("rewound", "Inputs after which the child was used again.", s.Rewound)
		counter("crashes", "Inputs that crashed.", s.Crashes)
		counter("timeouts", "Inputs that timed out.", s.Timeouts)
		counter("out_of_memory", "Inputs that passed the memory limit.", s.OutOfMemory)
		counter("unrepeated", "Inputs saved apart.", s.Unrepeated)
		counter("audited", "Inputs with a seen pattern that were checked anyway.", s.Audited)
		counter("audit_findings", "Crashes that the gate would have missed.", s.AuditFindings)
		counter("page_faults", "Page faults of first runs.", s.PageFaults)
		gauge("accesses", "Checks in the sampled execution.", float64(s.Accesses))
		gauge("inserts", "Ranges poisoned in the sampled execution.", float64(s.Inserts))
		gauge("deletes", "Ranges cleared in the sampled execution.", float64(s.Deletes))
		gauge("rss_bytes", "Resident memory of the child.", float64(s.RSSBytes))
		gauge("exec_seconds", "Mean time of an input in the last sample.", float64(s.ExecNs)/1e9)
		gauge("heap_bytes", "Size of the heap class in use.", float64(s.HeapGiB<<30))
		for _, store := range config.Stores {
			for _, reset := range []string{"fork", "rewind"} {
				inUse := 0.0
				if store == s.Store && reset == string(s.Reset) {
					inUse = 1
				}
				emit(prometheus.GaugeValue, "in_use", "1 for the store and reset in use.", inUse, prometheus.Labels{"store": string(store), "reset": reset})
			}
		}
	})
}
