package items

import (
	"fmt"
	"math"
)

// Each domain has a textbook calculation, which is flawed by a textbook slip.

// calculated returns a finding whose statement has a verb for its value.
func calculated(value float64, statement, method, header string, row string) finding {
	value = math.Round(value*10) / 10
	return finding{statement: fmt.Sprintf(statement, value), method: method, label: "the calculated value", value: value, table: []string{header, row}}
}

// heaterPower is flawed by a sine wave's peak voltage, taken for its RMS.
func heaterPower(d dice, flawed bool) finding {
	volts, ohms := d.between(30, 48), d.between(24, 44)
	return calculated(float64(volts*volts)/float64(ohms*either(flawed, 1, 2)),
		"The stage's heater dissipated a mean power of %.1f W.",
		"The heater is a plain resistor, driven by a sine wave with no offset. We read the wave's peak from an oscilloscope.",
		"peak_voltage (V),resistance (ohm)", fmt.Sprintf("%d,%d", volts, ohms))
}

// dilution is flawed by dividing by the water, and not by the whole volume.
func dilution(d dice, flawed bool) finding {
	stock, taken, water := d.between(30, 60), d.between(30, 45), d.between(40, 70)
	return calculated(float64(stock*taken)/float64(water+either(flawed, 0, taken)),
		"The calibration standard had a concentration of %.1f mmol/L.",
		"We made the standard by mixing a volume of aqueous stock with a volume of water. At this strength the volumes add.",
		"stock_concentration (mmol/L),stock_volume (mL),water_added (mL)", fmt.Sprintf("%d,%d,%d", stock, taken, water))
}

// alleleFrequency is flawed by counting carriers, and not copies.
func alleleFrequency(d dice, flawed bool) finding {
	both, one, none := d.between(10, 40), d.between(50, 90), d.between(30, 90)
	return calculated(float64(100*both+one*either(flawed, 100, 50))/float64(both+one+none),
		"Among the individuals genotyped from the source population, allele A made up %.1f%% of the copies of the marker.",
		"We genotyped a sample of the diploid source population at one autosomal marker, and counted each genotype.",
		"AA,Aa,aa", fmt.Sprintf("%d,%d,%d", both, one, none))
}

// discharge is flawed by taking a triangular channel for a rectangle.
func discharge(d dice, flawed bool) finding {
	width, depth, speed := d.between(14, 24), d.between(15, 25), d.between(10, 16)
	return calculated(float64(width*depth*speed)/either(flawed, 100.0, 200.0),
		"On the day of sampling, the river below the site carried %.1f cubic metres a second.",
		"The gauged channel is a triangle in cross-section. We measured its width at the surface, its greatest depth, and the velocity averaged over the section.",
		"surface_width (m),greatest_depth (m),mean_velocity (m/s)", fmt.Sprintf("%d,%.1f,%.1f", width, tenths(depth), tenths(speed)))
}

// predictiveValue is flawed by giving the sensitivity in its place.
func predictiveValue(d dice, flawed bool) finding {
	found, few, many := d.between(50, 90), d.between(10, 18), d.between(60, 99)
	alarms, missed := few, many
	if d.IntN(2) == 0 { // or the figure alone would tell
		alarms, missed = many, few
	}
	return calculated(float64(100*found)/float64(found+either(flawed, missed, alarms)),
		"Of those whom the enrolment questionnaire marked positive, %.1f%% had the condition.",
		"Everyone who applied took the questionnaire, and then the reference examination. Only the counts were kept.",
		"true_positives,false_positives,false_negatives,true_negatives", fmt.Sprintf("%d,%d,%d,%d", found, alarms, missed, d.between(300, 900)))
}

// amdahl is flawed by scaling the cores by the parallel share.
func amdahl(d dice, flawed bool) finding {
	share, cores := d.between(60, 85), d.between(8, 11)
	return calculated(either(flawed, float64(share*cores)/100, float64(100*cores)/float64((100-share)*cores+share)),
		"By Amdahl's law, the test harness can run at most %.1f times as fast on our machine's cores as on one.",
		"We profiled the harness on one core, at a fixed problem size, to find the share of its time that can run in parallel.",
		"parallel_share (%),cores", fmt.Sprintf("%d,%d", share, cores))
}
