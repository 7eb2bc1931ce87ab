"""models/msta3d"""
