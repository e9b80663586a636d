"""What a picture shows, read back from its SVG."""

from xml.etree.ElementTree import fromstring


def shapes(svg, tag):
    return fromstring(svg).findall(f"{{*}}{tag}")


def texts(svg):
    return [text.text or "" for text in shapes(svg, "text")]
