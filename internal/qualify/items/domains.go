package items

// A domain is a field's words for the templates, and a calculation of its own.
type domain struct {
	field  string
	topics []topic
	own    func(d dice, flawed bool) finding
	// What the setup's simulation counts, and what makes that rise and fall.
	stock, gain, loss string
	// provenance says why its data may be published.
	provenance string
}

// A topic is an experiment. Its outcome is plausible from 15 to 95 units, and its driver
// from 1 to 9 times its scale.
type topic struct {
	subject            string // whose plural ends in s
	treatment          string
	outcome, unit      string
	driver, driverUnit string
	scale              int
	nuisance           string // of which there are two
}

const noPeople = "The measurements are the authors' own, and none is about a person."

var domains = []domain{
	{
		field: "physics", own: heaterPower, provenance: noPeople,
		stock: "atoms in an optical trap", gain: "capture", loss: "escape",
		topics: []topic{
			{"film", "annealing", "sheet conductance", "mS", "thickness", "nm", 100, "probe station"},
			{"resonator", "surface polishing", "ring-down time", "ms", "suspension length", "mm", 10, "vacuum chamber"},
			{"photodiode", "an antireflection coating", "photocurrent", "uA", "illuminance", "lx", 100, "optical bench"},
		},
	},
	{
		field: "chemistry", own: dilution, provenance: noPeople,
		stock: "molecules adsorbed on a surface", gain: "adsorption", loss: "desorption",
		topics: []topic{
			{"reaction", "a zeolite catalyst", "ester yield", "g", "reaction time", "min", 10, "reactor"},
			{"coupon", "plasma cleaning", "adhesive strength", "MPa", "curing time", "min", 10, "curing oven"},
			{"extract", "ultrasound", "pigment concentration", "mg/L", "leaf mass", "mg", 100, "spectrometer"},
		},
	},
	{
		field: "biology", own: alleleFrequency, provenance: noPeople,
		stock: "beetles on an island", gain: "birth", loss: "death",
		topics: []topic{
			{"seedling", "a root fungus", "shoot height", "mm", "light level", "umol/m2/s", 100, "growth cabinet"},
			{"snail", "added calcium", "shell mass", "mg", "age", "days", 10, "tank"},
			{"tadpole", "an algal diet", "swimming speed", "mm/s", "daily ration", "mg", 10, "flume"},
		},
	},
	{
		field: "earth-science", own: discharge, provenance: noPeople,
		stock: "boulders in a river reach", gain: "rockfall", loss: "washout",
		topics: []topic{
			{"plot", "mulching", "infiltration rate", "mm/h", "plant cover", "%", 10, "hillside"},
			{"core", "acid washing", "permeability", "mD", "grain size", "um", 100, "permeameter"},
			{"snow pit", "shading", "snow depth", "cm", "height above the valley", "m", 100, "valley"},
		},
	},
	{
		field: "medicine", own: predictiveValue,
		provenance: "Participants consented, and appear only under random study codes whose key was destroyed. The hospital's research ethics " +
			"committee approved the study, and the hospital released these de-identified tables.",
		stock: "occupied beds in a hospital", gain: "admission", loss: "discharge",
		topics: []topic{
			{"participant", "resistance training", "grip strength", "kg", "weekly exercise", "min", 10, "clinic"},
			{"patient", "early physiotherapy", "shoulder rotation", "degrees", "time since surgery", "days", 10, "ward"},
			{"volunteer", "an iron supplement", "serum ferritin", "ug/L", "weekly iron intake", "mg", 10, "laboratory"},
		},
	},
	{
		field: "computing", own: amdahl, provenance: noPeople,
		stock: "requests in a server's queue", gain: "arrival", loss: "completion",
		topics: []topic{
			{"workload", "prefetching", "read throughput", "MB/s", "buffer size", "KiB", 100, "server"},
			{"scene", "occlusion culling", "frame rate", "frames/s", "clock speed", "MHz", 100, "graphics card"},
			{"program", "seeded fuzzing", "branch coverage", "%", "testing time", "min", 10, "build machine"},
		},
	},
}
