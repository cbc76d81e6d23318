"""The synergy itself (paper 4): hypotheses, the E-step, the M-step, and the loop over them."""
