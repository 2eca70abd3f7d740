package row

import "github.com/benchrow/benchrow/energy"

// Energy holds a row's energy figures. The headline is gross joules on the serving cards.
type Energy struct {
	// Status is that of the headline: the joules per output token.
	Status Status `json:"status"`
	// Reason is the code of what keeps the headline from being verified.
	Reason Code `json:"reason,omitempty"`
	// Cards are the UUIDs of the serving cards.
	Cards []string `json:"cards,omitempty"`
	Costs
	// IdleState is the cards' performance state at the idle that net figures subtract. Compare those only at equal states.
	IdleState *int `json:"idle_performance_state,omitempty"`
	// Box holds the same figures for everything behind the box's meter. That is wall power only if the meter is a plug.
	Box *Costs `json:"box,omitempty"`
	// BoxSource is the ID of that meter. Any other of the box is only recorded.
	BoxSource string `json:"box_source,omitempty"`
	// CPU holds the same figures for the processor packages.
	CPU *Costs `json:"cpu,omitempty"`
	// Sources are what the meters read.
	Sources []energy.Source `json:"sources,omitempty"`
	// Unmetered says why meters are missing.
	Unmetered []string `json:"unmetered,omitempty"`
	// Windows are the stretches of time behind the figures.
	Windows []EnergyWindow `json:"windows,omitempty"`
}

// Costs are the energy figures of one kind of meter.
type Costs struct {
	// IdleBeforeLoad is the settled draw before the model was loaded.
	IdleBeforeLoad Figure `json:"idle_before_load"`
	// IdleResident is the settled draw with the model loaded and no request. Net figures subtract it.
	IdleResident Figure `json:"idle_resident"`
	// PerOutputToken summarises the gross joules of the decode-only windows.
	PerOutputToken Summary `json:"per_output_token"`
	// NetPerOutputToken is the same, less the idle draw with the model resident.
	NetPerOutputToken Summary `json:"net_per_output_token"`
	// PerPromptToken summarises the gross joules of the prefill-only windows.
	PerPromptToken Summary `json:"per_prompt_token"`
	// NetPerPromptToken is the same, less the idle draw with the model resident.
	NetPerPromptToken Summary `json:"net_per_prompt_token"`
}

// EnergyWindow is what the meters read over one stretch of time.
type EnergyWindow struct {
	Window
	// Requests counts the requests within it.
	Requests int `json:"requests,omitempty"`
	// Work counts their output tokens, prompt tokens or decisions, as the purpose has it.
	Work int `json:"work,omitempty"`
	// Cards is the reading of the serving cards.
	Cards *energy.Window `json:"cards,omitempty"`
	// Box is the reading of the box's meter.
	Box *energy.Window `json:"box,omitempty"`
	// CPU is the reading of the processor packages.
	CPU *energy.Window `json:"cpu,omitempty"`
}
