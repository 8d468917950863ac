"""Extreme learning machines: the paper's problem and the adaptive one."""
