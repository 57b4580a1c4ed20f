"""Axis labels for named observables."""

LABELS = {
    "pt": "Jet $p_T$ [GeV]",
    "eta": "Jet η",
    "m": "Jet mass $m$ [GeV]",
    "m_sd": r"SoftDrop mass $m_\mathrm{sd}$ [GeV]",
    "m_mmdt": r"$m_\mathrm{mMDT}$ [GeV]",
    "tau2": r"$\tau_2$",
    "tau3": r"$\tau_3$",
    "tau32": r"$\tau_3 / \tau_2$",
    "tau2_sd": r"$\tau_2^\mathrm{sd}$",
    "tau3_sd": r"$\tau_3^\mathrm{sd}$",
    "htt_open_m_rec": r"$m_\mathrm{rec}$ [GeV]",
    "htt_open_f_rec": r"$f_\mathrm{rec}$",
    "htt_open_r_opt_diff": r"$R_\mathrm{opt} - R_\mathrm{opt}^\mathrm{calc}$",
    "n_charged": "Charged particles",
    "ptd": "$p_T D$",
}


def plain(text: str) -> str:
    """Escape a user's ``text``, so that Matplotlib reads no formula in it and does not hide it from a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def axis_label(observable: str) -> str:
    """Return a Matplotlib axis label, with any unit, for an ``observable`` such as "m_sd", or else its own name."""
    return LABELS.get(observable, plain(observable))
