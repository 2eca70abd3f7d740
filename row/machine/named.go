package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/plug"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
)

// URLForms lists the forms of [Options.URLs], for a flag's help.
const URLForms = "shelly://HOST, tasmota://HOST, homeassistant://HOST/ENTITY, nut://UPS@HOST or exec:COMMAND"

// upsOf gives UPS@HOST:PORT, if that is what a URL names.
func upsOf(url string) (string, bool) {
	ups, is := strings.CutPrefix(url, "nut://")
	name, _, named := strings.Cut(ups, "@")
	// NUT is read without a login, so anything more may be a password.
	return strings.TrimSuffix(ups, "/"), is && named && !strings.Contains(name, ":") && strings.Count(ups, "@") == 1 && !strings.Contains(ups, "?")
}

// HideURL gives a meter's URL in the form that may be shown and stored, and the secrets that it holds.
func HideURL(url string) (shown string, secrets []string) {
	if _, is := upsOf(url); is {
		return url, nil
	}
	return plug.Hide(url)
}

// CheckURL says what is wrong with a meter's URL, without opening it.
func CheckURL(url string) error {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(url)), ":")
	switch _, is := upsOf(url); {
	case is:
		return nil
	case scheme == "nut":
		return errors.New("a UPS is named as nut://UPS@HOST:PORT, and needs no login")
	case !slices.Contains([]string{plug.Shelly, plug.Tasmota, plug.HomeAssistant, plug.Exec}, scheme):
		return errors.New("a meter is named as " + URLForms)
	}
	if err := plug.Check(url); err != nil {
		return fmt.Errorf("the URL of the %s meter: %w", scheme, err)
	}
	return nil
}

func openURL(ctx context.Context, url string) (meter energy.Meter, err error) {
	if err := CheckURL(url); err != nil {
		return nil, err
	}
	if ups, is := upsOf(url); is {
		meter, err = nut.Open(ctx, ups)
	} else {
		meter, err = plug.Open(ctx, url)
	}
	if err != nil {
		shown, _ := HideURL(url)
		return nil, fmt.Errorf("the meter %s: %w", plain.Text(shown), err)
	}
	return meter, nil
}

func (m *Machine) openURLs(ctx context.Context) error {
	for _, url := range each.Once(nil, m.options.URLs...) {
		meter, err := openURL(ctx, url)
		if err != nil {
			return err
		}
		id := meter.Sources()[0].ID
		if slices.ContainsFunc(m.meters, func(o energy.Meter) bool {
			return slices.ContainsFunc(o.Sources(), func(s energy.Source) bool { return s.ID == id })
		}) {
			meter = renamed{meter, fmt.Sprintf("%s-%d", id, max(len(m.named)+1, 2))}
		}
		m.meters, m.named = append(m.meters, meter), append(m.named, meter)
	}
	return nil
}

// URLMeters gives the open meters of [Options.URLs]. They measure whatever machine their owner plugged in.
func (m *Machine) URLMeters() []energy.Meter { return m.named }

// renamed is a meter whose one source has an ID that is taken.
type renamed struct {
	energy.Meter
	id string
}

func (r renamed) Sources() []energy.Source {
	s := r.Meter.Sources()[0]
	s.ID = r.id
	return []energy.Source{s}
}

func (r renamed) Read(ctx context.Context) []energy.Reading {
	reading := r.Meter.Read(ctx)[0]
	reading.Source = r.id
	return []energy.Reading{reading}
}

func (r renamed) Close() error {
	release(r.Meter)
	return nil
}

func checkURLs(ctx context.Context, urls []string) []Check {
	const name = "meter"
	if len(urls) == 0 {
		return []Check{{Name: name, State: Unknown, Detail: "no plug was named with --meter", Cure: "For the power of the whole machine, name one as " + URLForms + "."}}
	}
	return each.Map(urls, func(url string) Check {
		var source energy.Source
		seen, err := tryMeter(ctx, MeterKind{Open: func(ctx context.Context, url string) (energy.Meter, error) {
			meter, err := openURL(ctx, url)
			if err == nil {
				source = meter.Sources()[0]
			}
			return meter, err
		}}, url)
		if err != nil {
			detail, cure, _ := strings.Cut(err.Error(), "; ")
			cure = cmp.Or(cure, "write it as "+URLForms)
			return Check{Name: name, State: Missing, Detail: detail, Cure: strings.ToUpper(cure[:1]) + cure[1:] + "."}
		}
		return Check{Name: name, State: OK, Detail: fmt.Sprintf("%s: %s; a window takes %s", cmp.Or(source.Name, source.ID), strings.Join(seen, ", "), energy.DefaultRules().LeastWindow(source))}
	})
}
