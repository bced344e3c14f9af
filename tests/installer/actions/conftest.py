from support.checking import quick_vendor

__all__ = ["quick_vendor"]
