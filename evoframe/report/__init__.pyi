from .model import model_page as model_page
