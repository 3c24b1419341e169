"""evalrun"""
