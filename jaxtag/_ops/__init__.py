"""Operations that are defined in portable JAX and have a faster lowering on some device."""
