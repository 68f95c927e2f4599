"""A sore throat: strep, a virus or mononucleosis? The numbers are made up, and are not medicine.

Run `python examples/patient.py [PICTURE.png]`.
"""

import sys

from phonotrellis import HMM, Categorical, Sensors, plot_beliefs

STATES = ["strep", "virus", "mono", "well"]


def symptom(*chances):
    """A yes-or-no sensor, from its chance of "yes" in each state."""
    return Categorical([[chance, 1 - chance] for chance in chances], symbols=["yes", "no"])


def course(*recoveries):
    """Each illness lasts or ends, with these daily chances of ending."""
    rows = [[0.0] * 3 + [recovery] for recovery in (*recoveries, 1.0)]
    for illness, recovery in enumerate(recoveries):
        rows[illness][illness] = 1 - recovery
    return rows


patient = HMM(
    [0.3, 0.6, 0.1, 0.0],
    {"rest": course(0.1, 0.2, 0.02), "antibiotic": course(0.6, 0.2, 0.02)},
    Sensors(
        {
            "fever": symptom(0.85, 0.4, 0.8, 0.02),
            "cough": symptom(0.1, 0.7, 0.15, 0.05),
            "fatigue": symptom(0.4, 0.4, 0.9, 0.1),
        }
    ),
    states=STATES,
)
days = [
    {"fever": "yes", "cough": "no", "fatigue": "no"},
    {"fever": "yes", "cough": "no"},  # Nobody asked about fatigue.
    None,  # No visit.
    {"fever": "yes", "cough": "no", "fatigue": "yes"},
    {"fever": "yes", "fatigue": "yes"},
    {"fever": "no", "cough": "no", "fatigue": "yes"},
]
treatments = ["rest", "antibiotic", "antibiotic", "antibiotic", "antibiotic"]

beliefs = patient.filter(days, actions=treatments)
print("day", *(f"{state:>6}" for state in STATES))
for day, belief in enumerate(beliefs):
    print(f"{day:3}", *(f"{probability:6.3f}" for probability in belief))

for plan in ["rest", "antibiotic"]:
    ahead = patient.predict(days[:2], steps=3, actions=["rest"] + [plan] * 3)
    print(f"Seen from day 1, P(well on day 4) with {plan}: {ahead[3]:.3f}")
path, _ = patient.viterbi(days, actions=treatments)
print("Likeliest history:", *patient.names(path))

if len(sys.argv) > 1:
    plot_beliefs(beliefs, states=STATES).savefig(sys.argv[1])
